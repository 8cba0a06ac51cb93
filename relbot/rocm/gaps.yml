# What torch loses when one of ROCm's libraries has no code for the GPU. `operations` completes the sentence
# "That costs ...". The GPU checks that then fail are those that name the library in model/checks.py,
# and relbot/recipes/missing_libraries.yml says what a release reroutes for each.
#
# rocFFT and MIOpen are absent because they compile their kernels at first use, and hipBLASLt because
# torch asks it only on the GPUs that it supports.

kernel-files:
  name: rocBLAS's kernel folder
  operations: every matrix product, so linear layers, convolutions and attention abort the program

# The GPU has tuned tables of its own, but the tables that it shares with others are from another build.
fallback-tables:
  name: rocBLAS's set of fallback tables
  operations: speed, since BF16 matrix products run in FP32

libraries:
  - name: rocBLAS
    file: rocblas
    operations: >
      speed, since `torch.mv` and `torch.dot` take other kernels, and most of `torch.linalg` runs on the CPU

  # These two share weak rocPRIM symbols with torch, so torch's own scans end up in their missing code.
  - name: rocSOLVER
    file: rocsolver
    operations: >
      speed, since `unique` and the solves and factorisations of `torch.linalg` run on the CPU

  - name: rocSPARSE
    file: rocsparse
    operations: >
      operations on sparse tensors, and speed, since `unique` runs on the CPU

  - name: rocRAND
    file: rocrand
    operations: extensions that call rocRAND or hipRAND, but not torch's own random numbers
    minor: true

  - name: RCCL
    file: rccl
    operations: training on several GPUs with the `nccl` back end of `torch.distributed`
    minor: true

# Who builds every library for a GPU. The first entry that fits is used.
ways-out:
  - gpus: [gfx803]
    advice: Debian's ROCm packages (sid and experimental) have every library for {gpu}; AMD's have none.
  - gpus: [gfx900, gfx906]
    advice: >
      AMD's nightly pip SDK and Debian's ROCm packages (sid and experimental) have every library for {gpu}.
  - gpus: [gfx90c]
    advice: AMD's nightly pip SDK has every library for {gpu}.
  - advice: AMD's pip SDK has the libraries for {gpu} if its index offers rocm-sdk-device-{gpu}.
