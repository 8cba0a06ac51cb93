# torch's device code takes every GPU but gfx9 for 32 lanes to a wavefront. gfx8 has 64, as gfx9 has, so
# half of each wavefront is left out of LayerNorm, softmax, GroupNorm, top-k and sorting.
schema: 1
edits:
  # This matches the width itself and, from torch 2.12, its bounds for the sizes of arrays.
  - file: torch/headeronly/macros/Macros.h
    present: 'defined\(__GFX8__\)'
    find: '^(#(?:el)?if) defined\(__GFX9__\)'
    replace: '\1 defined(__GFX8__) || defined(__GFX9__)'
