#pragma once

/* out = a times b; all three are row-major. */
void tinyblas_gemm(const double *a, const double *b, double *out, int rows, int inner, int columns);
