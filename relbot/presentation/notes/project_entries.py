"""What keeps a build in a uv project, a Poetry project or a container image."""

import json
import shlex
from collections.abc import Sequence
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relbot import text
from relbot.model.catalogue import Build
from relbot.model.names import BuildKey
from relbot.model.packages import Package
from relbot.presentation.notes import commands


def platform(key: BuildKey) -> dict[str, str]:
    """Gives the values that marker variables have wherever the wheels can be installed."""
    sys_platform = "win32" if key.os == "windows" else "linux"
    return {
        "python_version": key.python,
        "sys_platform": sys_platform,
        "platform_system": key.os.capitalize(),
    }


def marker(key: BuildKey) -> str:
    """Limits an entry to the Python and the system that the wheels are for."""
    return "python_version == '{python_version}' and sys_platform == '{sys_platform}'".format(**platform(key))


def opposite_marker(key: BuildKey) -> str:
    return "python_version != '{python_version}' or sys_platform != '{sys_platform}'".format(**platform(key))


def uv(build: Build, packages: Sequence[Package] = ()) -> str:
    """Writes uv's entries for `pyproject.toml`. uv takes a source only for a direct dependency."""
    only, packages = marker(build.key), packages or build.to_install
    # Where a source's marker does not hold, uv asks the index. That is right only for upstream's names.
    limits = dict.fromkeys(build.versions, f", marker = {json.dumps(only)}")
    sources = [f"{one.project} = {{ {_origin(one)}{limits.get(one.project, '')} }}" for one in packages]
    dependencies = _project_table([f"{one.project}; {only}" for one in packages])
    return "\n".join([*dependencies, "", "[tool.uv.sources]", *sources])


def poetry(build: Build, packages: Sequence[Package] = (), *, own_table: bool = False) -> str:
    """Writes Poetry's entries for `pyproject.toml`, or with `own_table` those for Poetry 1's table."""
    only, packages = marker(build.key), packages or build.to_install
    if own_table:
        lines = [f"{one.project} = {{ {_origin(one)}, markers = {json.dumps(only)} }}" for one in packages]
        return "\n".join(["[tool.poetry.dependencies]", *lines])
    addresses = ((one.project, one.url if one.url.startswith("file:") else one.link) for one in packages)
    return "\n".join(_project_table([f"{project} @ {address} ; {only}" for project, address in addresses]))


def dockerfile(build: Build, requirements_url: str) -> str | None:
    """Writes lines for a Dockerfile. None for Windows, or where torch must be installed first."""
    key = build.key
    if key.os != "linux" or not build.brings_torch:
        return None
    if key.rocm and not build.brings_rocm:
        # AMD's images have no `python`, and their pip refuses to install outside an environment.
        python = f"python{key.python}"
        lines = [
            f"# Start FROM a Debian or Ubuntu image with ROCm {key.rocm}, whose packages have {python}.",
            f"RUN apt-get update && apt-get install --yes {python}-venv && {python} -m venv /opt/venv",
            "ENV PATH=/opt/venv/bin:$PATH",
        ]
    else:
        glibc = build.requirements.glibc
        lines = [f"# The image needs glibc {text.one_line(glibc)} or later."] if glibc else []
        # The full image has libatomic and libgomp, which the slim one lacks.
        lines.append(f"FROM python:{key.python}")
    lines.append(f"RUN {commands.PIP} --no-cache-dir -r {shlex.quote(requirements_url)}")
    if key.gpus:
        lines.append("# Run it with: docker run --device /dev/kfd --device /dev/dri IMAGE")
    return "\n".join(lines)


def _origin(package: Package) -> str:
    if package.url.startswith("file:"):
        return f"path = {json.dumps(url2pathname(urlsplit(package.url).path), ensure_ascii=False)}"
    # uv refuses a hash here. It records one in the lock file, as Poetry does.
    return f"url = {json.dumps(package.url)}"


def _project_table(dependencies: list[str]) -> list[str]:
    return ["[project]", "dependencies = [", *(f"    {json.dumps(line)}," for line in dependencies), "]"]
