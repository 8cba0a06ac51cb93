#include <cuda_runtime.h>

__global__ void gemm_kernel(const float *a, const float *b, float *out, int inner, int columns) {
  int row = blockIdx.x, column = threadIdx.x;
  float sum = 0;
  for (int k = 0; k < inner; k++) sum += a[row * inner + k] * b[k * columns + column];
  out[row * columns + column] = sum;
}
