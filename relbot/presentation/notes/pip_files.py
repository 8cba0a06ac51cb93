"""The files that pip and uv read: requirements and constraints, for a release and for the site."""

from collections.abc import Iterable, Sequence

from relbot.model.catalogue import Build, Wheel
from relbot.model.names import TORCH
from relbot.presentation import ranking

REQUIREMENTS_FILE = "requirements.txt"
UPGRADE_FILE = "upgrade.txt"
WRITTEN_BY_RELBOT = "# Written by relbot."


def requirements_txt(build: Build, runtime_page: str | None = None) -> str:
    """Names every package of a build by address and hash.

    pip downloads an address even when its package is installed. Given `runtime_page`, an HTML page with
    the runtime wheel's address and hash, that wheel is named by its local version, and so fetched only once.
    """
    if runtime_page and build.runtime and build.runtime.kind == "wheel":
        runtime = [f"--find-links {runtime_page}", *(package.pin for package in build.runtime_packages)]
    else:
        runtime = list(map(by_address, build.runtime_packages))
    return _file(f"Installs {build.tag}.", [*_without_runtime(build), *runtime])


def upgrade_txt(build: Build) -> str:
    """Installs a build over another with the same runtime, and fails where that runtime is missing."""
    runtime = [package.pin for package in build.runtime_packages]
    # AMD's versions have no local part, so an index could offer a stranger's package for them.
    sealed = ["--no-index"] if build.runtime and build.runtime.kind != "wheel" else []
    purpose = f"Installs {build.tag} where its ROCm is installed already. Elsewhere, use {REQUIREMENTS_FILE}."
    return _file(purpose, [*sealed, *_without_runtime(build), *runtime])


def offline_txt(build: Build, packages: Iterable[Wheel]) -> str:
    """Installs `packages` from the folder that this file is in, and from nowhere else."""
    pins = (package.pin for package in packages)
    return _file(f"Installs {build.tag} from this folder.", ["--no-index", "--find-links .", *pins])


def constraints_txt(build: Build) -> str:
    """Pins the versions of a build's own wheels."""
    pins = [f"{project}=={version}" for project, version in build.versions.items()]
    pins += [f"rocm=={build.sdk.version}"] if build.sdk else []
    return _file(f"Keeps pip and uv from replacing the wheels of {build.tag}.", pins)


def install_files(build: Build, runtime_page: str | None = None) -> dict[str, str]:
    """The requirements files of one build, by name."""
    upgrade = {UPGRADE_FILE: upgrade_txt(build)} if build.runtime else {}
    return {REQUIREMENTS_FILE: requirements_txt(build, runtime_page), **upgrade}


def by_address(package: Wheel) -> str:
    return f"{package.project} @ {package.link}"


def site_folder(build: Build) -> str:
    """Where the site has the requirements of exactly this build."""
    return f"builds/{build.tag}/"


def lasting_folders(builds: Sequence[Build]) -> dict[str, Build]:
    """The site's lasting addresses, each with the build that it now installs.

    `gfx906/cp312/` keeps to builds that bring their ROCm, if there are any, as its users may have none.
    `gfx906/rocm7.2/cp312/` keeps to one series, for those who use their own.
    """
    usable = (
        build
        for build in builds
        if build.yanked is None
        and build.self_contained
        and build.installs_in_one_line
        and not build.key.preview
    )
    folders: dict[str, Build] = {}
    for build in ranking.best_first(usable):
        for arch in build.key.archs:
            for folder in _lasting(build, arch):
                folders.setdefault(folder, build)
    return folders


def lasting_folder(build: Build, arch: str, lasting: dict[str, Build]) -> str | None:
    """The lasting address to show for a build, if one of `lasting_folders` installs it."""
    folders = _lasting(build, arch) if build.brings_rocm else _lasting(build, arch)[-1:]
    return next((name for name in folders if name in lasting and lasting[name].tag == build.tag), None)


def _lasting(build: Build, arch: str) -> list[str]:
    key = build.key
    python = key.python_tag + ("-win" if key.os == "windows" else "")
    return [f"{arch}/{python}/", *([f"{arch}/rocm{key.rocm}/{python}/"] if key.rocm else [])]


def _without_runtime(build: Build) -> list[str]:
    # A given torch without an address is still pinned, which stops pip from fetching some other.
    given = [] if build.self_contained else [f"{TORCH}=={build.versions[TORCH]}"]
    return [*given, *(by_address(file) for file in build.packages if file not in build.runtime_packages)]


def _file(comment: str, lines: Iterable[str]) -> str:
    return "\n".join([f"# {comment}", WRITTEN_BY_RELBOT, *lines]) + "\n"
