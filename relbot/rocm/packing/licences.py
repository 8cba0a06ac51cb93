"""Finds the licences of libraries that are copied from this machine, and says where each came from."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from relbot import process

NOTICE_FILE = "NOTICE.txt"
_COMMON = Path("/usr/share/common-licenses")
_NOTICE = """\
This wheel holds copies of the libraries below, from {system}.
Their search paths and names were changed, and code for other GPUs was left out. Nothing else was changed.
The source of each is that system's source package of the version shown. Their licences are beside this file.

"""


@dataclass(frozen=True)
class Origin:
    package: str  # with its version
    licences: tuple[Path, ...]


def collect(libraries: Iterable[Path], system: str, rocm: Path | None = None) -> dict[str, bytes | Path]:
    """The licences and a notice, by their names inside a wheel's `licenses` folder."""
    files: dict[str, bytes | Path] = {}
    lines = []
    paths = sorted(set(libraries))
    origins = _from_dpkg(paths) if shutil.which("dpkg-query") else _from_rpm_or_pacman(paths)
    for path in paths:
        origin = origins.get(path) or Origin("no package of the system", ())
        licences = origin.licences or tuple(_beside(path, rocm))
        files |= {f"{licence.parent.name}/{licence.name}": licence for licence in licences}
        lines.append(f"{path.name}: {origin.package}{'' if licences else '; no licence text was found'}\n")
    return files | {NOTICE_FILE: (_NOTICE.format(system=system) + "".join(lines)).encode()}


def _from_dpkg(paths: list[Path]) -> Mapping[Path, Origin]:
    # dpkg may know a file of /usr/lib under /lib.
    wanted = {str(path).removeprefix("/usr"): path for path in paths}
    listing = process.run(["dpkg-query", "--search", *(f"*{name}" for name in wanted)]).stdout
    owners = {
        wanted[name]: package
        for package, name in re.findall(r"(?m)^([^\s,]+)[^/]*: (?:/usr)?(/.*)$", listing)
        if name in wanted
    }
    form = "${binary:Package}\t${source:Package} ${source:Version}\n"
    shown = (
        process.run(["dpkg-query", "--show", f"--showformat={form}", *owners.values()]) if owners else None
    )
    sources = dict(line.split("\t") for line in shown.stdout.splitlines()) if shown else {}
    return {
        path: Origin(sources.get(package, package), tuple(_debian_licences(package.partition(":")[0])))
        for path, package in owners.items()
    }


def _debian_licences(package: str) -> Iterator[Path]:
    """A package's copyright file only points to the text of a common licence."""
    if (notice := Path("/usr/share/doc", package, "copyright")).is_file():
        yield notice
        names = re.findall(rf"{_COMMON}/([\w.-]*\w)", notice.read_text(encoding="utf-8", errors="replace"))
        yield from filter(Path.is_file, (_COMMON / name for name in sorted(set(names))))


def _from_rpm_or_pacman(paths: list[Path]) -> Mapping[Path, Origin]:
    query = ["rpm", "-qf", "--qf", "%{NAME} %{VERSION}-%{RELEASE}"]
    query = query if shutil.which("rpm") else ["pacman", "-Qo"]
    if not shutil.which(query[0]):
        return {}
    origins = {}
    for path in paths:
        if (owner := process.run([*query, path])).ok:
            name, version = owner.stdout.split()[-2:]
            texts = sorted(filter(Path.is_file, Path("/usr/share/licenses", name).glob("*")))
            origins[path] = Origin(f"{name} {version}", tuple(texts))
    return origins


def _beside(library: Path, rocm: Path | None) -> Iterator[Path]:
    """AMD's packages keep their licences inside the installation, in folders that are named unevenly."""
    if rocm and library.is_relative_to(rocm.resolve()) and rocm != Path("/usr"):
        yield from sorted(filter(Path.is_file, rocm.glob("share/doc/*/[Ll][Ii][Cc][Ee][Nn]*")))
