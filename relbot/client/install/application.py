"""Installs an application's requirements with the release's packages in place of any that they pin.

uv does it also where the environment has pip, which cannot override what a package requires.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from relbot import console, text
from relbot.client.environment.installers import PackageManager
from relbot.environments import pip_settings, programs
from relbot.errors import UsageError
from relbot.machine.python import Interpreter
from relbot.startup.shipped.environment import normalised

# NVIDIA's libraries, which are gigabytes. Its small modules, such as nvidia-ml-py, get imported anywhere.
_CUDA_LIBRARY = re.compile(r"nvidia-(.*-cu\d+|cu[a-z-]+|nccl|nvjitlink|nvshmem|nvtx)|cuda-toolkit")


def install(
    files: Sequence[str], interpreter: Interpreter, versions: Mapping[str, str], *, dry_run: bool = False
) -> None:
    """Installs what the `files` ask for, and keeps the installed `versions`."""
    uv = PackageManager("uv", interpreter.path)
    env = pip_settings.as_uv_variables() if "pip" in interpreter.installed else {}
    before = set(interpreter.dist_infos().values())
    with tempfile.TemporaryDirectory(prefix="relbot-install-") as folder:
        overrides, excludes = Path(folder, "overrides.txt"), Path(folder, "excludes.txt")
        overrides.write_text("\n".join(map("==".join, versions.items())), encoding="utf-8")
        # As addresses, because uv splits these two options at spaces.
        arguments = ["--override", overrides.as_uri(), *(f"--requirement={file}" for file in files)]
        failure = UsageError("The requirements cannot be installed:", "Correct the one that it names.")
        planned = programs.run([*uv.command("install"), "--dry-run", *arguments], env | os.environ, failure)
        added = re.findall(r"^ \+ ([\w.-]+)", planned, re.MULTILINE)
        if cuda := list(filter(_CUDA_LIBRARY.fullmatch, added)):
            console.warn(f"Leaving out {', '.join(cuda)}, which only NVIDIA's cards can use.")
            excludes.write_text("\n".join(cuda), encoding="utf-8")
            arguments += ["--excludes", excludes.as_uri()]
        uv.run("install", [*arguments, *(["--dry-run"] if dry_run else [])], env)
    asked = {file: list(_lines_of(Path(file), set())) for file in files}
    for dist_info in sorted(set(interpreter.dist_infos().values()) - before):
        package = metadata.Distribution.at(dist_info)
        asked[f"{package.name} {package.version}"] = package.requires or []
    for who, lines in asked.items():
        for wanted, ours in _overridden(lines, versions):
            console.warn(text.one_line(f"{who} asks for {wanted}, and gets {ours}."))


def _lines_of(file: Path, seen: set[Path]) -> Iterator[str]:
    """Yields the lines of a requirements file and of those that it includes. An address yields none."""
    if not os.path.isfile(file) or file.resolve() in seen:  # noqa: PTH113  (an address is no valid path on Windows)
        return
    seen.add(file.resolve())
    for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        line = re.split(r"(?:^|\s)#|\s--hash|\\$", line)[0].strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
            yield from _lines_of(file.parent / included[1], seen)
        else:
            yield line


def _overridden(lines: Iterable[str], versions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        with suppress(InvalidRequirement):
            wanted = Requirement(line)
            ours = versions.get(normalised(wanted.name))
            applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
            if ours and applies and (wanted.url or not wanted.specifier.contains(ours, prereleases=True)):
                wanted.marker = None
                yield str(wanted), ours
