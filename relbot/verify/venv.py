"""The clean environment that the wheels are tested in."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from relbot import host, process, text, uvsettings
from relbot.errors import CheckError
from relbot.inspection.findings import Wheel
from relbot.model.plan import Plan
from relbot.verify.prober import Log

_SDK_PACKAGE = re.compile(r"rocm|rocm-(sdk|profiler|bootstrap).*|amd-.*-device-.*")
_TIMEOUT = 3600
_NEVER_FOR_UV = re.compile(
    r"PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX"
    r"|UV_(PYTHON|SYSTEM_PYTHON|CONSTRAINT|OVERRIDE|EXCLUDE\w*|TORCH_BACKEND|REQUIRE_HASHES|SKIP_\w+)"
)


@dataclass(frozen=True)
class Venv:
    folder: Path  # holds the environment, and whatever else is thrown away with it
    plan: Plan
    log: Log

    @property
    def python(self) -> Path:
        return host.venv_python(self.folder / "venv")

    def create(self, work_dir: Path) -> None:
        """With the Python that built the wheels, if they were built here; else uv finds or fetches one."""
        series = self.plan.key.python
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path("~/.pyenv").expanduser())
        first = [host.venv_python(work_dir / "venv").parent, Path(sys.executable).parent]
        last = sorted(pyenv.glob(f"versions/{series}.*/bin"), reverse=True)
        path = os.pathsep.join(map(str, [*first, os.environ.get("PATH", os.defpath), *last]))
        self._uv(
            ["venv", "--no-project", "--python", f"cpython@{series}", self.folder / "venv"],
            {**_uv_environment(), "PATH": path, "UV_PYTHON_PREFERENCE": "system"},
            f"Cannot make an environment with Python {series}",
            f"Install Python {series} on this runner.",
        )

    def install(
        self, wheels: Sequence[Wheel], *, also: Sequence[str] = (), present: Collection[str] = ()
    ) -> None:
        """The wheels never meet a resolver, so no index can stand in for them or for ROCm's SDK.

        `present` names projects that an earlier call installed.
        """
        own = {*present, *(wheel.project for wheel in wheels)}
        needed = [found for found in _requirements(wheels) if canonicalize_name(found.name) not in own]
        sdk = [found for found in needed if _SDK_PACKAGE.fullmatch(canonicalize_name(found.name))]
        others = [*(str(found) for found in needed if found not in sdk), *also]
        if others:
            self._pip(["--", *others], _uv_environment(), "Cannot install what the wheels require")
        if sdk:
            self._install_sdk(sdk)
        arguments = [
            *self._apart(),
            "--no-index",
            "--no-deps",
            "--",
            *(wheel.path.absolute() for wheel in wheels),
        ]
        self._pip(arguments, _without_sources(), "The wheels do not install")

    def _install_sdk(self, requirements: Sequence[Requirement]) -> None:
        index = self.plan.toolchain.index
        if not index:
            raise CheckError(
                f"The wheels require {requirements[0]}, but the plan names no index for ROCm's pip SDK.",
                "Set 'toolchain: pip' for this target. On other indexes these names are placeholders.",
            )
        # `rocm` is a source archive, and an isolated build would look for this on AMD's index.
        self._pip(["setuptools>=70.2"], _uv_environment(), "Cannot install setuptools")
        wanted = [str(requirement) for requirement in requirements]
        arguments = [*self._apart(), "--default-index", index, "--no-build-isolation", "--", *wanted]
        self._pip(arguments, _without_sources(), f"Cannot install ROCm's SDK from {index}")

    def _apart(self) -> list[str | Path]:
        """None of the runner's settings, and nothing left in its cache: each torch is a new gigabyte."""
        return ["--no-config", "--cache-dir", self.folder / "cache"]

    def _pip(self, arguments: Sequence[str | Path], env: Mapping[str, str], failure: str) -> None:
        remedy = "Check the requirement that it names, the index and the network."
        self._uv(["pip", "install", "--python", self.python, *arguments], env, failure, remedy)

    def _uv(self, arguments: Sequence[str | Path], env: Mapping[str, str], failure: str, remedy: str) -> None:
        from uv import find_uv_bin

        result = process.run([find_uv_bin(), *arguments], cwd=self.folder, env=env, timeout=_TIMEOUT)
        output = text.plain(result.stderr).strip()
        if not result.ok:
            reason = f"no end within {_TIMEOUT} seconds" if result.timed_out else output[-2000:]
            raise CheckError(f"{failure}:\n{reason}", remedy)
        if installed := re.findall(r"^ \+ (\S+)", output, re.MULTILINE):
            self.log(f"Installed {', '.join(installed)}")


def _requirements(wheels: Iterable[Wheel]) -> list[Requirement]:
    """Those of no extra. uv evaluates the other markers, for the environment's own Python."""
    declared = (found for wheel in wheels if wheel.identity for found in wheel.identity.requires)
    return [found for found in declared if not re.search(r"\bextra\b", str(found.marker))]


def _without_sources() -> dict[str, str]:
    return {
        name: value
        for name, value in _uv_environment().items()
        if not uvsettings.NAMES_A_SOURCE.fullmatch(name)
    }


def _uv_environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not _NEVER_FOR_UV.fullmatch(name)}
    return {**uvsettings.from_pip(), **inherited, "UV_NO_PROGRESS": "1"}
