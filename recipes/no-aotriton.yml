# For GPUs that AOTriton has no kernels for. Either flag pulls it in, and its build then fails.
schema: 1

rules:
  - id: no-aotriton
    env: {USE_FLASH_ATTENTION: "OFF", USE_MEM_EFF_ATTENTION: "OFF"}
    evidence: documented
