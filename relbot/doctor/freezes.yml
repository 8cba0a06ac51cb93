# Linux releases that are reported to freeze with certain GPUs.
freezes:
  - archs: [gfx1010, gfx1011, gfx1012]
    linux: ">=6.17"
    fix: >-
      Linux 6.12 is reported to be stable. If the machine freezes, boot that, have the application reserve
      more VRAM, or try the kernel parameters `amd_iommu=off amdgpu.cwsr_enable=0`.
