# Its own wheels have no code for gfx803 to gfx101x.
schema: 1

extras:
  bitsandbytes:
    repository: https://github.com/bitsandbytes-foundation/bitsandbytes
    tags: 'v?(\d+\.\d+\.\d+)'
    versions: ">=0.49"  # the first with ROCm in its releases

rules:
  - id: bitsandbytes
    project: bitsandbytes
    requires: [cmake, ninja, scikit-build-core, setuptools, trove-classifiers]

  - id: bitsandbytes-hip  # the wheel's own CMake run then adds the CPU library
    project: bitsandbytes
    when: {rocm: ">=0"}  # any ROCm: not for cpu or vulkan
    steps:
      - cmake -S . -B build-hip -G Ninja -DCMAKE_BUILD_TYPE=Release -DCOMPUTE_BACKEND=hip -DBNB_ROCM_ARCH={archs}
        -DCMAKE_HIP_ARCHITECTURES={archs}
      - cmake --build build-hip --parallel {jobs}
    evidence: documented

  - id: bitsandbytes-old-gpus
    project: bitsandbytes
    when: {arch: [gfx803, gfx900, gfx906, gfx90c, gfx1010, gfx1011, gfx1012]}
    note: >
      bitsandbytes does not support this GPU officially, and relbot's checks do not cover it.
      An earlier version built for gfx1010 but did not work.
    evidence: reported
