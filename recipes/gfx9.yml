# Vega.
schema: 1
extends: [rocm, no-aotriton]

gpus:
  gfx900:
    cards: [Radeon RX Vega 56, Radeon RX Vega 64, Radeon Vega Frontier Edition, Radeon Pro WX 9100,
            Instinct MI25]
    aliases: [Vega 10, Pro WX 8200, Pro V340]
  gfx906:
    cards: [Radeon VII, Radeon Pro VII, Instinct MI50, Instinct MI60]
    aliases: [Vega 20, Radeon 7, Radeon Pro Vega II]
    evidence: documented
  gfx90c:
    cards: [Ryzen 4000G and 5000G graphics]
    aliases: [Renoir, Cezanne, Lucienne, Barcelo, Ryzen 5 4600G, Ryzen 5 5600G, Ryzen 7 5700G]
    integrated: true

rules:
  - id: ck-gfx90c
    when: {arch: gfx90c, torch: "<2.14"}
    patches: {name: ck-gfx90c.yml, directory: third_party/composable_kernel}
    evidence: reported

  - id: gfx9-kernels
    when: {arch: [gfx900, gfx906], rocm: ">=6.4", toolchain: [system, container]}
    kernels:
      where-to-get: >
        Build rocBLAS for {arch} from your ROCm's tag and copy the files with {arch} in their names.
        For gfx906, the GitHub project mixa3607/ML-gfx906 has them under its release `rocm-tensile-files`.
    note: >
      AMD's rocBLAS packages have no {arch} kernels after ROCm 6.3. Without them torch imports,
      and aborts at the first matrix product.
    evidence: reported

  - id: gfx90c-kernels
    when: {arch: gfx90c, toolchain: [system, container]}
    kernels:
      where-to-get: Build rocBLAS for gfx90c from your ROCm's tag, or take them from AMD's nightly packages.

  - id: gfx9-sdk-is-nightly
    when: {toolchain: pip}
    warning: AMD's stable pip indexes have no packages for {arch}; only its nightly ones do.
    evidence: documented

  - id: gfx9-official-wheels
    when: {arch: [gfx900, gfx906]}
    note: >
      pytorch.org's wheels have {arch} code too, but those for ROCm 6.4 and later bring a rocBLAS
      that lacks its kernels.
    evidence: reported
