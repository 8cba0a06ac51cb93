"""The build's Python environment: new for new inputs, untouched when a build carries on."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from relbot import disk, host, process
from relbot.building.context import BuildContext
from relbot.building.sources import build_files
from relbot.building.wheels import Wheel
from relbot.errors import BuildError
from relbot.model.names import TORCH
from relbot.model.packages import project_of
from relbot.model.plan import ProjectPlan
from relbot.startup.settings import Settings
from relbot.workfolder.layout import digest

_ASK_TORCH = "import json, torch; print(json.dumps({'hip': torch.version.hip}))"
INSTALLED = "installed"  # the folder of records that say what the environment has
# ROCm's packages and relbot's are there already; an index has only placeholders under their names.
# torch imports without triton, whose ROCm builds are on no ordinary index.
_NOT_FROM_THE_INDEX = re.compile(r"rocm(-.*)?|relbot-.*|amd-.*-device-.*|(pytorch-)?triton(-rocm)?")


class CpuOnlyError(BuildError):
    """The tree was configured without ROCm, and would stay so."""


def ensure(context: BuildContext) -> None:
    """Makes the environment, unless the one that is there has the same inputs."""
    if not (context.work.holds("venv", context.environment_key) and context.work.python.exists()):
        _create(context)
    _install_rocm(context)


def _create(context: BuildContext) -> None:
    work, key = context.work, context.environment_key
    assert context.python
    work.forget("venv")
    host.remove_tree(work.state / INSTALLED)
    context.log.say(f"Making an environment of Python {context.python.version}")
    context.installer.create(work.venv, context.python.path)
    work.record("venv", key)


def _install_rocm(context: BuildContext) -> None:
    """Installs the packages of ROCm that torch does not import without."""
    work, files = context.work, context.delivery.needed_to_import
    key = digest([file.name for file in files])
    if files and not work.holds(f"{INSTALLED}/rocm", key):
        with _installing(context, "rocm", key):
            context.installer.install_files(
                work.venv, files, "--cache-dir", work.unpacked, failure="Cannot install ROCm's packages"
            )


def install_requirements(context: BuildContext, project: ProjectPlan, torch: Wheel | None) -> None:
    folder = context.folder(project)
    wanted = ["build", *build_files.requirements(project.name, folder), *project.recipe.requires]
    if host.WINDOWS:  # the index's builds of ninja fail there, so the runner's own is used
        wanted = [requirement for requirement in wanted if project_of(requirement) != "ninja"]
    elif build_files.cmake_floor(folder) and not shutil.which("ninja", path=context.base["PATH"]):
        wanted.append("ninja")
    # A requirement may need torch in turn, and must not bring in another.
    constraints = context.work.scratch / "constraints.txt"
    disk.write_atomically(constraints, f"{TORCH}=={torch.version}\n" if torch else "# none\n")
    _once(
        context, project.name, digest(wanted), list(dict.fromkeys(wanted)), "--constraints", constraints.name
    )


def install_torch(context: BuildContext, torch: Wheel) -> None:
    """Install it, import it away from its source, and see that it is what the plan says."""
    _once(
        context,
        "torch-wheel",
        disk.sha256(torch.path),
        [str(torch.path)],
        "--no-deps",
        "--no-cache",
        "--reinstall",
    )
    planned = context.plan.project(TORCH)
    if planned.reuse or planned.prebuilt:  # a published torch does not import without its settings
        bare = replace(Settings.of(context.plan, ()), variables={}, versions={}).write_wheel(
            context.work.scratch
        )
        _once(context, "settings", bare.sha256, [str(context.work.scratch / bare.name)], "--no-deps")
    needed = [line for line in torch.requires if _ordinary(line)]
    _once(context, "torch-requirements", digest(needed), needed)
    env = context.plain_env(context.plan.project(TORCH))
    result = process.run(
        [context.work.python, *process.ISOLATED, "-c", _ASK_TORCH],
        cwd=context.work.scratch,
        env=env,
        timeout=900,
    )
    if not result.ok:
        context.log.write(result.stderr)
        last = result.stderr.strip().rpartition("\n")[2] or f"exit code {result.code}"
        raise BuildError(f"{torch.path.name} cannot be imported: {last}", "The log has the traceback.")
    if context.plan.key.gpus and not json.loads(result.stdout.strip().rpartition("\n")[2])["hip"]:
        raise CpuOnlyError(
            f"{torch.path.name} was built without ROCm: torch.version.hip is None.",
            "Give a torch that was built with ROCm, or build for --arch cpu."
            if context.plan.project(TORCH).prebuilt
            else "Look in the log for why CMake did not find HIP, and keep USE_ROCM=1 in the recipe.",
        )


def _ordinary(line: str) -> bool:
    requirement = Requirement(line)
    optional = requirement.marker is not None and "extra" in str(requirement.marker)
    return not optional and not _NOT_FROM_THE_INDEX.fullmatch(canonicalize_name(requirement.name))


def _once(context: BuildContext, name: str, key: str, requirements: list[str], *options: str) -> None:
    work = context.work
    if not requirements or work.holds(f"{INSTALLED}/{name}", key):
        return
    context.log.say(f"Installing {', '.join(requirements)}")
    with _installing(context, name, key):
        context.installer.install(work.venv, requirements, *options)


@contextmanager
def _installing(context: BuildContext, name: str, key: str) -> Iterator[None]:
    # Killed halfway, an install leaves a package that looks whole. Then the environment is made anew.
    context.work.forget("venv")
    yield
    context.work.record(f"{INSTALLED}/{name}", key)
    context.work.record("venv", context.environment_key)
