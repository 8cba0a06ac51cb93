# What a runtime wheel holds. The list is the same for every torch, so that all of them share one runtime.

# Each is packed if this ROCm has it, with all that it links to. torch links to some, and ROCm opens the
# others by name at run time: amd_comgr for run-time compiles, rocsparse for hipSOLVER.
libraries: [
  MIOpen, amd_comgr, amd_smi, amdhip64, hipblas, hipblaslt, hipfft, hipfile, hiprand, hiprtc,
  hiprtc-builtins, hipsolver, hipsparse, hipsparselt, hsa-amd-aqlprofile64, rccl, rocblas, rocfft,
  rocm-core, rocm_smi64, rocprofiler-sdk, rocprofiler-sdk-roctx, rocrand, rocsolver, rocsparse,
  roctracer64, roctx64,
]

# Opened with no version in the name, which an installation serves with a link. A wheel cannot hold links.
opened-by-bare-name: [libamdhip64.so, libnuma.so]

# Data that the libraries look for relative to themselves: its place in the wheel, and where ROCms keep it.
# A folder travels if it has files for the GPU, without those that name another. rocBLAS's is found apart.
data-for-gpus:
  lib/hipblaslt/library: [lib/hipblaslt/library, lib64/hipblaslt/library, lib/*-linux-gnu/hipblaslt/library]
  lib/hipsparselt/library: [lib/hipsparselt/library, lib/*-linux-gnu/hipsparselt/library]
  share/miopen/db: [share/miopen/db]
  .kpack: [.kpack]  # where AMD's newer builds keep the GPU code of their libraries

# libdrm's table of the cards' names. Without it every card is "AMD Radeon Graphics".
card-names: [share/libdrm/amdgpu.ids, ../amdgpu/share/libdrm/amdgpu.ids, ../../usr/share/libdrm/amdgpu.ids]
