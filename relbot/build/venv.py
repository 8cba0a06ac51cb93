"""The build's Python environment: new for new inputs, untouched when a build carries on."""

import json
import re
import shutil

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from relbot import disk, host, process
from relbot.build import sdk, tree
from relbot.build.wheels import Wheel
from relbot.build.workdir import digest
from relbot.build.workshop import Workshop
from relbot.errors import BuildError
from relbot.model.names import TORCH
from relbot.model.plan import ProjectPlan

_ASK_TORCH = "import json, torch; print(json.dumps({'hip': torch.version.hip}))"
_RECORDS = "installed"
# ROCm's packages are there already, from AMD's index: others serve placeholders under their names.
# torch imports without triton, whose ROCm builds are on no ordinary index.
_NOT_FROM_THE_INDEX = re.compile(r"rocm(-.*)?|amd-.*-device-.*|(pytorch-)?triton(-rocm)?")


class CpuOnlyError(BuildError):
    """The tree was configured without ROCm, and would stay so."""


def ensure(shop: Workshop) -> None:
    work, key = shop.work, digest(shop.keys, shop.work.root)
    if work.holds("venv", key) and work.python.exists():
        return
    assert shop.python
    work.forget("venv")
    host.remove_tree(work.state / _RECORDS)
    shop.log.say(f"Making an environment of Python {shop.python.version}")
    shop.installer.create(work.venv, shop.python.path)
    if shop.plan.toolchain.kind == "pip" and shop.tools.rocm:  # torch looks for it when imported
        sdk.install(shop.plan, work, shop.installer, work.venv, shop.tools.rocm.version, "libraries")
    work.record("venv", key)


def install_requirements(shop: Workshop, project: ProjectPlan, torch: Wheel | None) -> None:
    folder = shop.folder(project)
    wanted = ["build", *tree.requirements(project.name, folder), *project.recipe.requires]
    if tree.cmake_floor(folder) and not shutil.which("ninja", path=shop.base["PATH"]):
        wanted.append("ninja")
    elif host.WINDOWS:  # some of the index's builds of ninja fail there, so the runner's own is used
        wanted = [requirement for requirement in wanted if tree.name_of(requirement) != "ninja"]
    # A requirement may need torch in turn, and must not bring in another.
    constraints = shop.work.scratch / "constraints.txt"
    disk.write_atomically(constraints, f"{TORCH}=={torch.version}\n" if torch else "# none\n")
    _once(shop, project.name, digest(wanted), list(dict.fromkeys(wanted)), "--constraints", constraints.name)


def install_torch(shop: Workshop, torch: Wheel) -> None:
    """Install it, import it away from its source, and see that it is what the plan says."""
    _once(
        shop,
        "torch-wheel",
        disk.sha256(torch.path),
        [str(torch.path)],
        "--no-deps",
        "--no-cache",
        "--reinstall",
    )
    needed = [line for line in torch.requires if _ordinary(line)]
    _once(shop, "torch-requirements", digest(needed), needed)
    env = shop.plain_env(shop.plan.project(TORCH))
    result = process.run(
        [shop.work.python, "-I", "-c", _ASK_TORCH], cwd=shop.work.scratch, env=env, timeout=900
    )
    if not result.ok:
        shop.log.write(result.stderr)
        last = result.stderr.strip().rpartition("\n")[2] or f"exit code {result.code}"
        raise BuildError(f"{torch.path.name} cannot be imported: {last}", "The log has the traceback.")
    if shop.plan.key.gpus and not json.loads(result.stdout.strip().rpartition("\n")[2])["hip"]:
        raise CpuOnlyError(
            f"{torch.path.name} was built without ROCm: torch.version.hip is None.",
            "Give a torch that was built with ROCm, or build for --arch cpu."
            if shop.plan.project(TORCH).given
            else "Look in the log for why CMake did not find HIP, and keep USE_ROCM=1 in the recipe.",
        )


def _ordinary(line: str) -> bool:
    requirement = Requirement(line)
    optional = requirement.marker is not None and "extra" in str(requirement.marker)
    return not optional and not _NOT_FROM_THE_INDEX.fullmatch(canonicalize_name(requirement.name))


def _once(shop: Workshop, name: str, key: str, requirements: list[str], *options: str) -> None:
    work = shop.work
    if not requirements or work.holds(f"{_RECORDS}/{name}", key):
        return
    shop.log.say(f"Installing {', '.join(requirements)}")
    # Killed halfway, an install leaves a package that looks whole. Then the environment is made anew.
    whole = digest(shop.keys, work.root)
    work.forget("venv")
    shop.installer.install(work.venv, requirements, *options)
    work.record(f"{_RECORDS}/{name}", key)
    work.record("venv", whole)
