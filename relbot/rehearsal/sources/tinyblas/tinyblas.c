#include "tinyblas.h"

void tinyblas_gemm(const double *a, const double *b, double *out, int rows, int inner, int columns) {
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++) {
      double sum = 0;
      for (int k = 0; k < inner; k++) sum += a[row * inner + k] * b[k * columns + column];
      out[row * columns + column] = sum;
    }
}
