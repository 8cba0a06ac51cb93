# Composable Kernel has no branch for gfx90c, whose instructions and buffer descriptors are gfx900's.
schema: 1
edits:
  - file: [include/ck/ck.hpp, include/ck_tile/core/config.hpp]
    present: '__gfx90c__.*(\\\n.*)*\n#define CK_(TILE_)?BUFFER_RESOURCE_3RD_DWORD'
    find: '^(#elif .*)defined\(__gfx900__\)'
    replace: '\1defined(__gfx900__) || defined(__gfx90c__)'
