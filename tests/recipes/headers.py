"""Small headers with the shape of Composable Kernel's. test_real_sources.py uses the real ones."""

CK = "third_party/composable_kernel"
MAIN = f"{CK}/include/ck/ck.hpp"
TILE = f"{CK}/include/ck_tile/core/config.hpp"
KERNEL = f"{CK}/include/ck/tensor_operation/gpu/device/impl/device_gemm_dl.hpp"


def any_of(gpus):
    return " || \\\n    ".join(f"defined(__gfx{gpu}__)" for gpu in gpus.split())


def family(name, gpus):
    return f"#if {any_of(gpus)}\n#define __gfx{name}__\n#endif\n"


def chain(*branches):
    lines = [f"#elif {condition}\n#define {definition}\n" for condition, definition in branches]
    return f"#ifndef __HIP_DEVICE_COMPILE__\n{''.join(lines)}#endif\n"


def headers(*, later=False):
    """As torch 2.6 to 2.9 vendor them, or with the fixes as upstream later wrote them."""
    rdna1 = family("101", "1010 1011 1012 1013" if later else "1010 1011 1012")
    families = family("103", "1030 1033 1036" if later else "1030 1036")
    families += family("11", "1100 1150 1153 11_generic" if later else "1100")
    also = "defined(__gfx101__) || " if later else ""
    vega = "defined(__gfx803__) || defined(__gfx900__)"

    def descriptor(name):
        return chain(
            (f"{vega} || {any_of('906 90c' if later else '906')}", f"{name} 0x00020000"),
            (f"{also}defined(__gfx103__) // RDNA", f"{name} 0x31014000"),
            ("defined(__gfx11__)", f"{name} 0x31004000"),
        )

    multiply = [(also + vega, "CK_USE_AMD_V_MAC_F32"), (any_of("906 103"), "CK_USE_AMD_V_FMAC_F32")]
    return {
        MAIN: rdna1 + families + descriptor("CK_BUFFER_RESOURCE_3RD_DWORD") + chain(*multiply),
        TILE: rdna1 * later + families + descriptor("CK_TILE_BUFFER_RESOURCE_3RD_DWORD"),
        KERNEL: f"#if({also}{any_of('906 103')})\n#define KERNEL_HAS_A_BODY\n#endif\n",
    }


def lay_out(root, files, line_end="\n"):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.replace("\n", line_end).encode())
    return root


def snapshot(root):
    files = (
        path for path in root.rglob("*") if path.is_file() and ".git" not in path.relative_to(root).parts
    )
    return {path.relative_to(root).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}
