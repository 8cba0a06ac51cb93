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
from relbot.client.install.requirement_files import CONSTRAINT, REQUIREMENT, lines_of
from relbot.environments import pip_settings, programs
from relbot.errors import UsageError
from relbot.machine.python import Interpreter
from relbot.model.packages import project_of
from relbot.startup.shipped.environment import normalised

# NVIDIA's libraries, which are gigabytes. Its small modules, such as nvidia-ml-py, get imported anywhere.
_CUDA_LIBRARY = re.compile(r"nvidia-(.*-cu\d+|cu[a-z-]+|nccl|nvjitlink|nvshmem|nvtx)|cuda-toolkit")


def install(
    files: Sequence[str], interpreter: Interpreter, versions: Mapping[str, str], *, dry_run: bool = False
) -> None:
    """Installs what the `files` ask for, and keeps the installed `versions`."""
    uv = PackageManager("uv", interpreter.path)
    env = _like_pip(interpreter.prefix) if "pip" in interpreter.installed else {}
    before, listed = set(interpreter.dist_infos().values()), {file: list(lines_of(file)) for file in files}
    with tempfile.TemporaryDirectory(prefix="relbot-install-") as folder:

        def option(name: str, lines: Iterable[str]) -> list[str]:
            (path := Path(folder, f"{name.strip('-')}.txt")).write_text("\n".join(lines), encoding="utf-8")
            return [name, path.as_uri()]  # as an address, because uv splits most of these options at spaces

        lines = [entry for entries in listed.values() for entry in entries]
        arguments = option("--requirement", (line for kind, line in lines if kind == REQUIREMENT))
        arguments += option("--override", map("==".join, versions.items()))
        # No override lifts a constraint, so those on the release's packages are left out.
        constraints = [line for kind, line in lines if kind == CONSTRAINT]
        if kept := [line for line in constraints if project_of(_without_hashes(line)) not in versions]:
            arguments += option("--constraint", kept)
        failure = UsageError("The requirements cannot be installed:", "Correct the one that it names.")
        planned = programs.run([*uv.command("install"), "--dry-run", *arguments], env | os.environ, failure)
        added = re.findall(r"^ \+ ([\w.-]+)", planned, re.MULTILINE)
        if cuda := list(filter(_CUDA_LIBRARY.fullmatch, added)):
            console.warn(f"Leaving out {', '.join(cuda)}, which only NVIDIA's cards can use.")
            arguments += option("--excludes", cuda)
        uv.run("install", [*arguments, *(["--dry-run"] if dry_run else [])], env)
    asked = {file: [_without_hashes(line) for _, line in entries] for file, entries in listed.items()}
    for dist_info in sorted(set(interpreter.dist_infos().values()) - before):
        package = metadata.Distribution.at(dist_info)
        asked[f"{package.name} {package.version}"] = package.requires or []
    for who, requirements in asked.items():
        for wanted, ours in _overridden(requirements, versions):
            console.warn(text.one_line(f"{who} asks for {wanted}, and gets {ours}."))


def _like_pip(prefix: Path) -> dict[str, str]:
    """Has uv use pip's indexes, and go on to the next where one has only old versions, as PyTorch's does."""
    extra = pip_settings.pip_setting("extra-index-url", prefix)
    variables = pip_settings.as_uv_variables(prefix) | {"UV_INDEX_STRATEGY": "unsafe-first-match"}
    return variables | ({"UV_EXTRA_INDEX_URL": extra} if extra else {})


def _without_hashes(line: str) -> str:
    return line.partition(" --")[0]


def _overridden(lines: Iterable[str], versions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        with suppress(InvalidRequirement):
            wanted = Requirement(line)
            ours = versions.get(normalised(wanted.name))
            applies = wanted.marker is None or wanted.marker.evaluate({"extra": ""})
            if ours and applies and (wanted.url or not wanted.specifier.contains(ours, prereleases=True)):
                wanted.marker = None
                yield str(wanted), ours
