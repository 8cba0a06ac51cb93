schema: 1
extends: base

gpus:
  cpu: {}

rules:
  - id: no-rocm  # a ROCm on the runner would be picked up
    project: [torch, torchaudio]
    env: {USE_ROCM: "0"}
    evidence: documented
