# An ordinary maintainer's override: how the miniature differs from PyTorch.
schema: 1
amends: base
drop:
  - mkl  # a large download, and the miniature brings its own linear algebra
  - gfx803-unpatched-rocblas  # it calls no rocBLAS
  - gfx803-wavefront  # and has neither of the headers that these two patch
  - reduction-race
rules:
  - id: miniature-mingw
    project: [torch, torchvision, torchaudio]
    when: {os: windows}
    env: {CC: gcc}
