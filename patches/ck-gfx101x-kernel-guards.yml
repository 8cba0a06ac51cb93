# A kernel whose guard does not name the GPU compiles to nothing. Those fit for RDNA2 are fit for RDNA1.
schema: 1
edits:
  - file:
      - include/ck/tensor_operation/gpu/device/impl/*_dl*.hpp
      - include/ck/tensor_operation/gpu/grid/gridwise_gemm_dpp*.hpp
      - include/ck/tensor_operation/gpu/grid/gridwise_tensor_rearrange*.hpp
    present: __gfx101__
    find: 'defined\(__gfx103__\)'
    replace: 'defined(__gfx101__) || \g<0>'
