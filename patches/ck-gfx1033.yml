# Composable Kernel's list of RDNA2 GPUs skips gfx1033, so CK_BUFFER_RESOURCE_3RD_DWORD is undeclared.
schema: 1
edits:
  - file: [include/ck/ck.hpp, include/ck_tile/core/config.hpp]
    present: '__gfx1033__.*(\\\n.*)*\n#define __gfx103__'
    find: '\n#define __gfx103__$'
    replace: ' || defined(__gfx1033__)\g<0>'
