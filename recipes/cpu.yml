schema: 1
extends: base

gpus:
  cpu: {}

rules:
  - id: no-rocm  # a ROCm on the runner would be picked up
    project: [torch, torchaudio]
    env: {USE_ROCM: "0"}
    evidence: documented

  - id: audio-against-cuda-torch  # with --torch-wheel; CMake would stop for want of a CUDA toolkit
    project: torchaudio
    when: {torch: "<2.11", os: linux}
    files: {name: TorchConfig-cpu.cmake, target: cmake/cpu-torch/TorchConfig.cmake}
    env: {Torch_ROOT: "{source}/cmake/cpu-torch"}
