# Combinations of GPU, Linux, firmware and ROCm that are known to go wrong. An entry applies when all of
# its conditions do. A kind of fault that `relbot explain` knows has the same id here.
#
#   linux, rocm      version ranges; the entry applies within any one of them
#   mes-firmware     versions of the GPU's scheduler firmware
#   unless-set       a parameter of the amdgpu module, and the value that works around the fault
faults:
  - id: freezing-kernel
    archs: [gfx1010, gfx1011, gfx1012]
    linux: [">=6.17"]
    cause: Linux {linux} is reported to freeze at times with {arch}.
    fix: >-
      Linux 6.12 is reported to be stable. If the machine freezes, boot that, have the application reserve
      more VRAM, or try the kernel parameters `amd_iommu=off amdgpu.cwsr_enable=0`.

  - id: crashing-kernel  # github.com/robertrosenbusch/gfx803_rocm/issues/8
    archs: [gfx803]
    linux: [">=6.12,<6.12.21", "==6.13.*"]
    cause: On Linux {linux}, programs that compute on a {arch} are reported to end in a segmentation fault.
    fix: Boot Linux 6.14, 6.11 or earlier, or a 6.12 from 6.12.21 on.

  - id: gpu-memory-fault  # github.com/ROCm/legacy-rocm-build/issues/5724
    archs: [gfx1150, gfx1151]
    mes-firmware: ["0x83"]
    severity: error
    cause: The {arch} runs MES firmware 0x83, which causes memory access faults and hangs. AMD withdrew it.
    fix: >-
      Replace linux-firmware 20251125 with a later release or with 20251111, rebuild the initramfs, and
      reboot. `amdgpu.cwsr_enable=0` does not help against this fault.

  - id: gpu-hang
    archs: [gfx1151]
    rocm: ["<7.2"]
    unless-set: {cwsr_enable: "0"}
    cause: With ROCm {rocm}, a {arch} can hang when the driver saves and restores its waves.
    fix: >-
      Use a build for ROCm 7.2 or later, with a recent Linux. Until then, boot with the kernel parameter
      `amdgpu.cwsr_enable=0`.
