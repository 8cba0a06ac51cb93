# Polaris and Fiji.
schema: 1
extends: [rocm, no-aotriton]
recommended:
  toolchain: system
  runtime: wheel
  rocm: "6.4"
  advice: >
    No ROCm of AMD's has code for gfx803, so the runner needs one that does. Debian builds its ROCm 6.4 for
    this GPU, and the GitHub project Schaka/rocm-gfx803 has patches against the wrong numbers that an
    unpatched rocBLAS can give. Install one of them there, and name its version as the target's `rocm`.
    `runtime: wheel` then packs it, so that your users need no ROCm.

gpus:
  gfx803:
    cards: [Radeon RX 460, Radeon RX 470, Radeon RX 480, Radeon RX 550, Radeon RX 560, Radeon RX 570,
            Radeon RX 580, Radeon RX 590]
    aliases: [Polaris, Fiji, RX 580 2048SP, R9 Fury, R9 Fury X, R9 Nano, Pro WX 7100, Pro WX 5100, MI6, MI8]
    evidence: reported

rules:
  - id: gfx803-variables
    runtime-env: {ROC_ENABLE_PRE_VEGA: "1", TORCH_BLAS_PREFER_HIPBLASLT: "0"}
    evidence: reported

  # Any matrix product can be wrong there, so no other kernel is a way out. Only a test tells the two apart.
  - id: gfx803-unpatched-rocblas
    needs-gpu-test: >
      An unpatched rocBLAS gives wrong matrix products on gfx803, with no error. The GitHub project
      Schaka/rocm-gfx803 has the patches.
    evidence: reported

  - id: gfx803-patched-rocm
    when: {runtime: system}
    note: >
      gfx803 needs a patched ROCm; this wheel alone is not enough. Stock ROCm 7 rejects the card, and rocBLAS
      and MIOpen must be rebuilt for it with the patches of the GitHub project Schaka/rocm-gfx803.
      `relbot doctor --check` tests yours.
    warning: >
      gfx803 needs a patched ROCm, on the runner and on every user's machine.
      Point the target's `rocm-path` or `image` at one.
    evidence: reported

  - id: no-gfx-override
    note: >
      Leave `HSA_OVERRIDE_GFX_VERSION` unset, or set it to `8.0.3` if your patched ROCm asks for that.
      Any other value gives "invalid device function".
    evidence: reported

  - id: gfx803-wavefront  # earlier torches ask the compiler for the width
    when: {torch: ">=2.9"}
    patches: gfx803-wavefront.yml
    evidence: documented

  - id: gfx803-wrong-kernels
    reroutes:
      - operator: [native_group_norm, native_group_norm_backward, _softmax, _softmax_backward_data]
        dtypes: float16
        remedy: wider-type
        reason: The FP16 kernel is reported to give wrong numbers on gfx803.
      - operator: [convolution, convolution_backward]
        remedy: without-miopen
        reason: MIOpen is reported to give wrong numbers on gfx803, as for 320 and 640 channels.
      - operator: [mm, bmm]
        dtypes: float32
        calls: tiny-products
        remedy: decomposition
        reason: rocBLAS's kernels for such products are reported to have a race on gfx803.
    evidence: reported

  - id: gfx803-kernels
    when: {rocm: ">=6.0", runtime: system}
    kernels:
      where-to-get: Rebuild rocBLAS for gfx803 with the patches of the GitHub project Schaka/rocm-gfx803.
    evidence: reported

  - id: gfx803-no-sdk
    when: {toolchain: pip}
    warning: AMD's pip SDK has no packages for gfx803.
    evidence: documented

  - id: gfx803-no-windows
    when: {os: windows}
    warning: There is no ROCm for gfx803 on Windows.
