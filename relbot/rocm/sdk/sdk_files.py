"""Gets the files of ROCm's pip SDK into the work folder, from AMD's index or from our published copy.

The build installs these very files, so what is published is what it was built and tested with.
"""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from relbot import console, disk, host, net
from relbot.environments.installer import Installer
from relbot.errors import BuildError, is_transient
from relbot.model.packages import MAX_FILE_BYTES, Package, is_amd_project
from relbot.model.plan import Plan
from relbot.model.runtime import Runtime
from relbot.model.spelling import is_nightly
from relbot.rocm.route import BuildMachine
from relbot.rocm.sdk import sdk_index
from relbot.workfolder.layout import WorkDir, digest

REMEDY = "Check the target's 'rocm' and the config's 'upstream.rocm-index'."


def select(machine: BuildMachine) -> Runtime:
    """Every file that the build needs, by address and hash."""
    published = machine.plan.reused_runtime
    if published and published.devel:
        return published
    amds = _pinned(machine.plan, machine.work, machine.installer)
    return published.model_copy(update={"packages": published.packages + amds.devel}) if published else amds


def fetch(packages: Iterable[Package], machine: BuildMachine) -> tuple[Path, ...]:
    """The packages' files in the work folder. What is missing or damaged there is downloaded."""
    cache = machine.work.sdk_cache
    paths = tuple(
        net.download(one.url, cache / one.name, one.sha256, fetch_private=machine.fetch_private)
        for one in packages
    )
    cache.touch()  # in use, so not to be pruned
    return paths


def for_downloaders(plan: Plan, selected: Runtime) -> Runtime:
    """What the release gets: AMD's addresses for a stable SDK, and for a nightly the files to copy."""
    if plan.reused_runtime:
        return plan.reused_runtime
    without_devel = Runtime(rocm=selected.rocm, packages=selected.installed)
    if not is_nightly(selected.rocm):
        return without_devel
    if too_large := next((file for file in selected.installed if file.size > MAX_FILE_BYTES), None):
        raise BuildError(
            f"{too_large.name} has {too_large.size / 2**30:.2f} GiB, and GitHub takes no file of 2 GiB or "
            "more. Without a copy of it, installs would stop working when AMD deletes this nightly.",
            "Name another nightly, or build with 'toolchain: system' and 'runtime: wheel' on a ROCm that has "
            "this GPU's code, such as Debian's.",
        )
    devel_fits = all(file.size <= MAX_FILE_BYTES for file in selected.devel)
    return (selected if devel_fits else without_devel).for_own_release(plan.key.gpus)


def _pinned(plan: Plan, work: WorkDir, installer: Installer) -> Runtime:
    """AMD's files with their hashes. The index lists none, so the first download is remembered."""
    index, asked = plan.toolchain.index, plan.toolchain.rocm or plan.key.rocm or ""
    if not index:
        raise BuildError("The plan names no index for ROCm's pip SDK.", REMEDY)
    record = work.sdk_cache / f"{digest(index, asked, plan.key.gpus)}.json"
    with suppress(OSError, ValueError):
        return Runtime.model_validate_json(record.read_bytes())
    versions = _resolve(plan, index, asked, work, installer)
    packages = [_download(plan, index, project, version, work) for project, version in versions.items()]
    runtime = Runtime(rocm=versions[sdk_index.SELECTOR], packages=tuple(packages))
    disk.write_atomically(record, runtime.model_dump_json())
    return runtime


def _resolve(plan: Plan, index: str, asked: str, work: WorkDir, installer: Installer) -> dict[str, str]:
    """The version of each package that `rocm`'s extras lead to, which differ between AMD's indexes."""
    extras = ",".join(["libraries", "devel", *(f"device-{gpu}" for gpu in plan.key.gpus)])
    requirement = f"rocm[{extras}]=={asked}{'.*' if asked.count('.') == 1 else ''}"
    venv, wanted, found = (work.scratch / name for name in ("sdk-resolver", "sdk.in", "sdk.txt"))
    installer.create(venv, Path(sys.executable))
    installer.add_setuptools(venv)
    wanted.write_text(requirement, encoding="utf-8")
    found.unlink(missing_ok=True)
    source = ["--default-index", index, "--no-build-isolation", "--no-cache"]
    arguments = [
        "pip",
        "compile",
        "--python",
        str(host.venv_python(venv)),
        *source,
        "-o",
        found.name,
        wanted.name,
    ]
    try:
        installer.run(arguments, f"Cannot get {requirement} from {index}", sealed=True)
    except BuildError as problem:
        if is_transient(problem):
            raise
        raise _unavailable(plan, index, problem) from None
    versions = dict(re.findall(r"^([\w.-]+)==(\S+)", found.read_text(encoding="utf-8"), re.MULTILINE))
    # uv only warns of an extra that does not exist. An index for one GPU family has no device packages.
    lacking = [gpu for gpu in plan.key.gpus if sdk_index.device_project(gpu) not in versions]
    if lacking and sdk_index.LIBRARIES in versions:
        raise BuildError(
            f"The pip SDK at {index} has no packages for {' or '.join(lacking)}.",
            "Choose another ROCm version or index, or 'toolchain: system'.",
        )
    return versions


def _unavailable(plan: Plan, index: str, problem: BuildError) -> BuildError:
    asked = plan.toolchain.rocm or ""
    if not is_nightly(asked) or Version(asked) in sdk_index.list_files(index, sdk_index.DEVEL, plan.key.os):
        return BuildError(problem.message, REMEDY)
    message = f"AMD's index no longer has the nightly {asked}."
    if plan.reused_runtime:
        message += " Our copy keeps its installs working, but lacks the development package."
    return BuildError(
        message,
        f"Name a newer nightly as the target's 'rocm'. {index.rstrip('/')}/rocm/ lists them.",
    )


def _download(plan: Plan, index: str, project: str, version: str, work: WorkDir) -> Package:
    listed = sdk_index.list_files(index, project, plan.key.os).get(Version(version))
    if listed is None or not is_amd_project(project):
        raise BuildError(
            f"The pip SDK at {index} needs {project} {version}, which relbot cannot ship.", REMEDY
        )
    console.log(f"Downloading {listed.name}")
    path = net.download(listed.url, disk.inside(work.sdk_cache, listed.name), listed.sha256)
    return Package.of(path, "rocm-devel" if project.startswith(sdk_index.DEVEL) else "rocm", listed.url)
