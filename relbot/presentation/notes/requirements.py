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
    key, needs = build.key, build.requirements
    linux = key.os == "linux"
    platforms = {wheel.name.removesuffix(".whl").rpartition("-")[2] for wheel in build.main_wheels} - {"any"}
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
        rows.append(("glibc", f"{needs.glibc} or later" if needs.glibc else "no floor was measured"))
    if needs.glibcxx:
        rows.append(("libstdc++", f"GLIBCXX_{needs.glibcxx.removeprefix('GLIBCXX_')} or later"))
    if build.sdk and linux:
        rows.append(
            ("libatomic", "libatomic.so.1, which AMD's packages need (libatomic1 on Debian and Ubuntu)")
        )
    if needs.rocm_libraries and not build.brings_rocm:
        rows.append(("ROCm libraries", ", ".join(needs.rocm_libraries)))
    if needs.other_libraries:
        rows.append(("Other libraries", ", ".join(needs.other_libraries)))
    if needs.search_paths:
        rows.append(("Also searched for libraries", ", ".join(needs.search_paths)))
    if build.kernels:
        rows.append(("rocBLAS kernels", "part of the release; the install command puts them in place"))
    if build.given_torch:
        rows.append(("torch", f"{build.given_torch.name}, which is not part of this release"))
    if build.runtime_env:
        variables = " ".join(f"{name}={value}" for name, value in build.runtime_env.items())
        by_itself = " (set for you whenever Python starts)" if build.installs_in_one_line else ""
        rows.append(("Variables", variables + by_itself))
    return rows


_LINUX_DRIVER = "the kernel's own amdgpu driver, and access to /dev/kfd (the render and video groups)"


def _rocm(build: Build) -> str:
    if build.runtime and build.runtime.kind != "sdk":
        size = text.megabytes(sum(package.size for package in build.runtime.packages))
        return f"none to install; the install command brings {build.runtime.rocm} as pip packages ({size})"
    if build.sdk:
        return f"{build.sdk.version} as pip packages, which the install command fetches from AMD's index"
    return f"the {build.key.rocm} runtime, installed on the system; the wheels do not include it"
