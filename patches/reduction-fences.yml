# A reduction over several blocks hands partial results from one block to another through memory. On ROCm
# torch leaves out both fences around that, and waits on a counter that RDNA does not use for stores.
schema: 1
edits:
  - file: aten/src/ATen/native/cuda/Reduce.cuh
    present: '^#if 1 // fenced on ROCm too'
    find: '^#ifndef USE_ROCM\b.*(\r?\n\s*__threadfence\(\);)'
    replace: '#if 1 // fenced on ROCm too\1'
