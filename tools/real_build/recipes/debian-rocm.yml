# What Debian's tree and Debian's ROCm lack for a GPU build.
schema: 1
amends: rocm
drop: [ck-gfx101x]

rules:
  - id: no-composable-kernel  # torch 2.6 has no flag for it
    patches: no-composable-kernel.patch
    files: {name: ck_unavailable.cpp, target: aten/src/ATen/native/hip/ck_unavailable.cpp}

  - id: debian-miopen
    reroutes:
      operator: [convolution, convolution_backward, batch_norm, lstm]
      remedy: without-miopen
      reason: Debian's MIOpen 6.4 cannot compile its kernels, since it calls a compiler at its own build's path.
