# The maintainer's repository of the real build: see docs/development/real-build.md. Paths are inside the chroot.
targets:
  - arch: gfx906
    python: ["3.11", "3.12"]
    rocm: "6.4"
    runtime: wheel
    gpu-test: false
  - arch: gfx1010  # the benchmark's second GPU
    python: "3.11"
    rocm: "6.4"
    runtime: wheel
    gpu-test: false
  - arch: vulkan
    python: "3.11"
upstream:
  torch: /srv/git/pytorch
  torchvision: /srv/git/vision
  torchaudio: /srv/git/audio
  rocm: [/srv/git/ROCm]
  index: none
build:
  work-dir: /build
