"""Makes relbot's own environments with uv, and installs into them."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import host
from relbot.environments import pip_settings, programs
from relbot.errors import BuildError, RelbotError

# The machine's settings that say where packages come from, and none that say where they go.
_KEPT_SETTINGS = re.compile(
    r"UV_(\w*INDEX\w*|FIND_LINKS|CACHE_DIR|NO_CACHE|CONFIG_FILE|NO_CONFIG|OFFLINE|HTTP_\w+|NATIVE_TLS"
    r"|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER|LINK_MODE|PYTHON_DOWNLOADS\w*|PYTHON_INSTALL_(MIRROR|DIR))"
)
_NAMES_A_SOURCE = re.compile(r"UV_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)")
# AMD's `rocm` package reads ROCM_SDK_TARGET_FAMILY while it is built, and fails on a GPU that it lacks.
# A source archive runs code, and so does the Python of a build, so neither gets the job's secrets.
_DROPPED = re.compile(
    r"UV_\w+|PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX|ROCM_SDK_\w+|(GITHUB|GH)_TOKEN|(ACTIONS|TWINE)_\w+"
)
SETUPTOOLS = "setuptools>=70.2"  # what AMD's `rocm`, a source archive, is built with
_REMEDY = "Check the requirement that it names, and the package index."


@dataclass(frozen=True)
class Installer:
    """Runs uv, with the index that uv or pip is set up for. Each install returns what it added."""

    base: Mapping[str, str]  # the variables that uv starts from
    cwd: Path  # holds no project, whose settings uv would read
    record: Callable[[str], object] | None = None  # gets each command and its output
    error: type[RelbotError] = BuildError  # for a failure that is neither the network's nor the disk's

    def create(self, venv: Path, python: Path) -> None:
        host.remove_tree(venv)
        self.run(
            ["venv", "--no-project", "--python", python, venv], f"Cannot make an environment of {python}"
        )

    def install(
        self,
        venv: Path,
        requirements: Sequence[str | Path],
        *options: str | Path,
        failure: str = "Cannot install the build's requirements",
    ) -> list[str]:
        if not requirements:
            return []
        return _added(self.run([*_into(venv), *options, "--", *requirements], failure))

    def install_files(
        self, venv: Path, files: Sequence[Path], *options: str | Path, failure: str
    ) -> list[str]:
        """Installs exactly these files. No index can stand in for one, or for what they require."""
        if not all(file.suffix == ".whl" for file in files):
            self.add_setuptools(venv)
        arguments = [*_into(venv), "--no-index", "--no-build-isolation", *options, "--"]
        return _added(self.run([*arguments, *(file.absolute() for file in files)], failure, sealed=True))

    def install_from(
        self, index: str, venv: Path, requirements: Sequence[str], *options: str | Path, failure: str
    ) -> list[str]:
        """Installs from `index` and nowhere else: on other indexes, AMD's names are placeholders."""
        self.add_setuptools(venv)
        arguments = [*_into(venv), "--default-index", index, "--no-build-isolation", *options, "--"]
        return _added(self.run([*arguments, *requirements], failure, sealed=True))

    def add_setuptools(self, venv: Path) -> None:
        """Lets a source archive be built in `venv` itself: AMD's index need not have setuptools."""
        self.install(venv, [SETUPTOOLS], failure="Cannot install setuptools")

    def run(self, arguments: Sequence[str | Path], failure: str, *, sealed: bool = False) -> str:
        """Runs uv. When `sealed`, the machine's settings add no source of packages."""
        command = [*programs.uv(), *(["--no-config"] if sealed else []), *map(str, arguments)]
        env = {
            name: value
            for name, value in self.env.items()
            if not (sealed and _NAMES_A_SOURCE.fullmatch(name))
        }
        if self.record:
            self.record("$ " + shlex.join(command))
        return programs.run(
            command, env, self.error(f"{failure}:", _REMEDY), cwd=self.cwd, record=self.record
        )

    @property
    def env(self) -> dict[str, str]:
        base = {name: value for name, value in self.base.items() if not _DROPPED.fullmatch(name)}
        settings = {name: value for name, value in os.environ.items() if _KEPT_SETTINGS.fullmatch(name)}
        return {**pip_settings.as_uv_variables(), **base, **settings, "UV_NO_PROGRESS": "1"}


def _into(venv: Path) -> list[str | Path]:
    return ["pip", "install", "--python", host.venv_python(venv)]


def _added(output: str) -> list[str]:
    return re.findall(r"^ \+ (\S+)", output, re.MULTILINE)
