"""Our copy of one of AMD's nightlies: finding it, its notices, and proof that its files are AMD's."""

import re
import tempfile
import zipfile
from pathlib import Path

from packaging.version import Version

from relbot import net
from relbot.errors import CheckError
from relbot.model.names import OperatingSystem
from relbot.model.packages import Package, is_amd_project
from relbot.model.plan import Plan
from relbot.model.runtime import RUNTIME_FILE, RUNTIME_TAG_PREFIX, Runtime, RuntimeRelease
from relbot.model.spelling import fits_rocm, is_nightly
from relbot.rocm.sdk import sdk_index
from relbot.stores.base import Store

_LICENCE = re.compile(r"(.*/)?(licen[sc]e|copying|copyright|notice)[^/]*(?<!\.py)", re.IGNORECASE)
_MAX_LICENCE_BYTES = 1 << 20
_INTRODUCTION = """\
These files are AMD's nightly build {rocm} of ROCm, copied unchanged because AMD deletes its nightlies.
AMD neither made nor supports this copy.

{files}

ROCm is mostly under the MIT, BSD, NCSA and Apache licences. These packages also hold programs and libraries
under the GNU GPL and LGPL, among them ROCgdb, elfutils and GMP. Their source is at:

  ROCgdb    https://github.com/ROCm/ROCgdb
  elfutils  https://sourceware.org/elfutils/
  GMP       https://gmplib.org/

https://github.com/ROCm/TheRock builds the packages. At the date in the version, it names the source
of each part and holds the patches and build scripts.

The licence texts that the packages carry follow.
"""


def find_published(store: Store, rocm: str, gpus: tuple[str, ...], os: OperatingSystem) -> Runtime | None:
    """The store's copy of this nightly for these GPUs, with the addresses of its files."""
    for tag in sorted(store.tags(f"{RUNTIME_TAG_PREFIX}rocm{rocm}-{'.'.join(gpus)}-")):
        try:
            content = store.read_asset(tag, RUNTIME_FILE)
        except net.NotFoundError:  # somebody deleted the release, and left its tag
            continue
        runtime = RuntimeRelease.from_json(content, store.asset_url(tag, RUNTIME_FILE)).runtime
        if all(
            is_amd_project(file.project) and sdk_index.runs_on(file.name, os) for file in runtime.packages
        ):
            return runtime.served_at(store.asset_url)
    return None


def notices(runtime: Runtime, folder: Path) -> str:
    """The notices that go with a copy whose files are in `folder`."""
    files = "\n".join(f"  {file.sha256}  {file.name}" for file in runtime.packages)
    parts = [_INTRODUCTION.format(rocm=runtime.rocm, files=files)]
    for file in (file for file in runtime.packages if file.name.endswith(".whl")):
        with zipfile.ZipFile(folder / file.name) as wheel:
            for member in wheel.infolist():
                if _LICENCE.fullmatch(member.filename) and member.file_size <= _MAX_LICENCE_BYTES:
                    licence = wheel.read(member).decode(errors="replace").rstrip()
                    parts.append(f"===== {file.project}: {member.filename}\n\n{licence}\n")
    return "\n".join(parts)


def check_origin(plan: Plan, runtime: Runtime) -> None:
    """Raises CheckError unless the runtime that a runner describes is AMD's SDK of the plan's version.

    Where the index lists no hash, this downloads the file from AMD.
    """
    if runtime == plan.reused_runtime:
        return
    asked, index = plan.toolchain.rocm or "", plan.toolchain.index
    copied = is_nightly(asked)
    if not index or not fits_rocm(runtime.rocm, asked):
        raise _refusal(f"The build's runtime is ROCm {runtime.rocm}, not the plan's {asked}.")
    for file in runtime.packages:
        listed = sdk_index.list_files(index, file.project, plan.key.os).get(Version(runtime.rocm))
        if (
            not is_amd_project(file.project)
            or listed is None
            or (listed.name, runtime.rocm) != (file.name, file.version)
        ):
            raise _refusal(f"{file.name} is not a file of ROCm {runtime.rocm} in {index}.")
        if file.url != ("" if copied else listed.url):
            raise _refusal(f"The build gives {file.name} an address other than AMD's.")
        if not _has_bytes_of(listed, file):
            raise _refusal(f"The build's {file.name} differs from the one in {index}.")


def _has_bytes_of(listed: sdk_index.ListedFile, file: Package) -> bool:
    if listed.sha256:
        return listed.sha256 == file.sha256
    with tempfile.TemporaryDirectory(prefix="relbot-sdk-") as folder:
        try:
            return net.download(listed.url, Path(folder, "file"), file.sha256).stat().st_size == file.size
        except CheckError:
            return False


def _refusal(message: str) -> CheckError:
    return CheckError(
        message,
        "Nothing was published. Delete sdk-cache in the runner's work folder, and build again.",
    )
