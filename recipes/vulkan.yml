# Vulkan in place of ROCm. The runner needs glslc and the Vulkan headers and loader.
schema: 1
extends: cpu

gpus:
  vulkan:
    evidence: reported

rules:
  - id: vulkan
    env: {USE_VULKAN: "1", USE_VULKAN_SHADERC_RUNTIME: "1", USE_VULKAN_WRAPPER: "0"}
    patches: vulkan-no-cuda-streams.patch
    note: >
      The Vulkan back end is deprecated upstream in favour of ExecuTorch, and no longer tested there.
      It is no substitute for the `cuda` device: an application must ask for `vulkan` itself, and few
      operators exist for it.
    warning: >
      Vulkan is deprecated upstream. It was reported to build with torch 2.7, and was never run.
      The build needs `glslc`. `USE_VULKAN_FP16_INFERENCE=ON` and `USE_VULKAN_RELAXED_PRECISION=ON` are optional.
    evidence: documented
