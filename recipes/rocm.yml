# What every AMD GPU needs.
schema: 1
extends: base
default-rocm: "7.2"

# For a shared wheel whose GPUs disagree.
settle:
  USE_FLASH_ATTENTION: "OFF"
  USE_MEM_EFF_ATTENTION: "OFF"
  USE_ROCM_CK_GEMM: "0"
  USE_DISTRIBUTED: "1"

rules:
  - id: rocm
    project: [torch, torchaudio]
    env: {USE_ROCM: "1"}
    evidence: documented

  - id: gpu-targets
    project: [torch, torchvision, torchaudio]
    env: {PYTORCH_ROCM_ARCH: "{archs}"}
    evidence: documented

  - id: vision-gpu-code  # without it, a runner with no GPU makes a CPU-only wheel and says nothing
    project: torchvision
    env: {FORCE_CUDA: "1"}
    evidence: documented

  - id: no-gfx-override
    note: >
      Leave `HSA_OVERRIDE_GFX_VERSION` unset. This wheel has the card's own code, and a value left
      from other wheels gives "invalid device function".
    evidence: reported
