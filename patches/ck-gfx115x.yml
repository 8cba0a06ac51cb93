# Composable Kernel learned of RDNA3.5 late, and of gfx1153 last. Until then
# CK_BUFFER_RESOURCE_3RD_DWORD is undeclared for them.
schema: 1
edits:
  - file: [include/ck/ck.hpp, include/ck_tile/core/config.hpp]
    present: '__gfx1153__.*(\\\n.*)*\n#define __gfx11__'
    find: '^#define __gfx11__\n#endif\n'
    replace: |
      \g<0>#if defined(__gfx1150__) || defined(__gfx1151__) || defined(__gfx1152__) || defined(__gfx1153__)
      #define __gfx11__
      #endif
