# ck_tile has its own list of GPU families, and its own buffer descriptor.
schema: 1
edits:
  - file: include/ck_tile/core/config.hpp
    present: '^#define __gfx101__'
    find: '^#define __gfx103__\n#endif\n'
    replace: |
      \g<0>#if defined(__gfx1010__) || defined(__gfx1011__) || defined(__gfx1012__)
      #define __gfx101__
      #endif

  - file: include/ck_tile/core/config.hpp
    present: '__gfx101__.*\n#define CK_TILE_BUFFER_RESOURCE_3RD_DWORD'
    find: '^#elif (defined\(__gfx103__\).*\n#define CK_TILE_BUFFER_RESOURCE_3RD_DWORD)'
    replace: '#elif defined(__gfx101__) || \1'
