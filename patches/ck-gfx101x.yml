# Composable Kernel has no branch for RDNA1, so CK_BUFFER_RESOURCE_3RD_DWORD is undeclared.
schema: 1
edits:
  # Buffer descriptors are laid out as on RDNA2.
  - file: include/ck/ck.hpp
    present: '__gfx101(0)?__.*\n#define CK_BUFFER_RESOURCE_3RD_DWORD'
    find: '^#elif (defined\(__gfx103__\).*\n#define CK_BUFFER_RESOURCE_3RD_DWORD)'
    replace: '#elif defined(__gfx101__) || \1'

  # gfx1011 and gfx1012 have the dot product instructions. gfx1010 falls through to the older v_mac.
  - file: include/ck/ck.hpp
    present: '__gfx101(0)?__.*\n#define CK_USE_AMD_V_MAC_F32'
    find: '^#elif (.*\n#define CK_USE_AMD_V_MAC_F32)'
    replace: |-
      #elif defined(__gfx1011__) || defined(__gfx1012__)
      #define CK_USE_AMD_V_FMAC_F32
      #define CK_USE_AMD_V_DOT2_F32_F16
      #define CK_USE_AMD_V_DOT4_I32_I8
      #elif defined(__gfx101__) || \1
