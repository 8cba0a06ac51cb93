# Vega.
schema: 1
extends: [rocm, no-aotriton]

gpus:
  gfx906:
    cards: [Radeon VII, Radeon Pro VII, Instinct MI50, Instinct MI60]
    aliases: [Vega 20, Radeon 7, Radeon Pro Vega II]
    evidence: documented
