#include <cuda_runtime.h>

__global__ void box_area_kernel(const float *boxes, float *areas) {
  const float *box = boxes + 4 * threadIdx.x;
  areas[threadIdx.x] = (box[2] - box[0]) * (box[3] - box[1]);
}
