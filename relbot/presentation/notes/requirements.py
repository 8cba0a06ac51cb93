"""What a build needs from the machine, in the same words for the notes and the page."""

from relbot import text
from relbot.model.catalogue import Build

# Where a recipe's `official_wheel` leads.
OFFICIAL_GUIDES = {
    "AMD's instructions": "https://github.com/ROCm/TheRock/blob/main/RELEASES.md",
    "PyTorch's instructions": "https://pytorch.org/get-started/locally/",
}


def official_advice(official_wheel: str) -> str:
    return "\n".join([official_wheel, *(f"  {name}: {url}" for name, url in OFFICIAL_GUIDES.items())])


def requirements(build: Build) -> list[tuple[str, str]]:
    """Lists (what, which) in plain text. Floors and libraries are those read from the binaries."""
    key, measured = build.key, build.requirements
    linux = key.os == "linux"
    platforms = {wheel.name.removesuffix(".whl").rpartition("-")[2] for wheel in build.with_role("main")} - {
        "any"
    }
    system = "Linux" if linux else "Windows"
    rows = [
        ("System", f"{system} ({', '.join(sorted(platforms))})" if platforms else system),
        ("Python", f"CPython {key.python}, with pip 23 or later, or uv"),
    ]
    if key.rocm:
        rows.append(("ROCm", _rocm(build)))
        rows.append(("Driver", _LINUX_DRIVER if linux else "AMD's graphics driver"))
    if build.tested_on and build.tested_kernel and linux:
        rows.append(("Kernel", f"tested with {build.tested_kernel}"))
    if key.vulkan:
        rows.append(("Driver", "a Vulkan driver and loader"))
    if linux:
        rows.append(("glibc", f"{measured.glibc} or later" if measured.glibc else "no floor was measured"))
    if measured.glibcxx:
        rows.append(("libstdc++", f"GLIBCXX_{measured.glibcxx.removeprefix('GLIBCXX_')} or later"))
    if build.amd_packages and linux:
        rows.append(
            ("libatomic", "libatomic.so.1, which AMD's packages need (libatomic1 on Debian and Ubuntu)")
        )
    if measured.rocm_libraries and not build.brings_rocm:
        rows.append(("ROCm libraries", ", ".join(measured.rocm_libraries)))
    if measured.other_libraries:
        rows.append(("Other libraries", ", ".join(measured.other_libraries)))
    if measured.search_paths:
        rows.append(("Also searched for libraries", ", ".join(measured.search_paths)))
    if build.with_role("kernels"):
        rows.append(("rocBLAS kernels", "part of the release; the install command puts them in place"))
    if build.prebuilt_torch:
        rows.append(("torch", f"{build.prebuilt_torch.name}, which is not part of this release"))
    if build.runtime_env:
        variables = " ".join(f"{name}={value}" for name, value in build.runtime_env.items())
        by_itself = " (set for you whenever Python starts)" if build.installs_in_one_line else ""
        rows.append(("Variables", variables + by_itself))
    return rows


_LINUX_DRIVER = "the kernel's own amdgpu driver, and access to /dev/kfd (the render and video groups)"


def _rocm(build: Build) -> str:
    if packages := build.with_role("rocm"):
        size = text.megabytes(sum(package.size for package in packages))
        return f"none to install; the install command brings {build.shipped_rocm} as pip packages ({size})"
    if build.brings_rocm:
        return f"{build.shipped_rocm} as pip packages, which the commands in the release's notes fetch"
    return f"the {build.key.rocm} runtime, installed on the system; the wheels do not include it"
