"""Chooses what to rehearse: a real HIP kernel where a compiler can target the GPU, else `cpu`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbot import host, process
from relbot.building import environment
from relbot.machine.rocm import Rocm, find_installations
from relbot.model.names import BACKENDS_WITHOUT_ROCM
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.rehearsal.miniature import THIS_PYTHON, TORCH_VERSION
from relbot.rocm.toolchain import with_rocm

# The runtime's API is all that the trial needs, and takes a fraction of the time of hip_runtime.h.
_TRIAL = "#include <hip/hip_runtime_api.h>\n__attribute__((global)) void kernel() {}\n"


@dataclass(frozen=True)
class RehearsalTarget:
    archs: tuple[str, ...] = ("cpu",)
    rocm: Rocm | None = None
    why_no_gpu: str = ""

    def settings(self, recipes: Recipes) -> dict[str, object]:
        """Returns the keys of the config's target. They drop the rules that only the real source needs."""
        rocm = self.rocm.series if self.rocm else None
        rules = recipes.rules(Query(self.archs, TORCH_VERSION, THIS_PYTHON, rocm, os=host.SYSTEM))
        unfit = {
            rule.id
            for rule in rules
            if rule.requires or rule.patches or rule.files or rule.steps or rule.kernels or rule.warning
        }
        return {"rocm": rocm, "rocm-path": self.rocm and str(self.rocm.path), "drop-rules": sorted(unfit)}


def choose_target(archs: Sequence[str], recipes: Recipes, scratch: Path) -> RehearsalTarget:
    if archs[0] in BACKENDS_WITHOUT_ROCM:
        return RehearsalTarget(
            why_no_gpu="" if archs[0] == "cpu" else f"the miniature has no {archs[0]} back end"
        )
    if unknown := set(archs) - {gpu.arch for gpu in recipes.gpus()}:
        return RehearsalTarget(
            why_no_gpu=f"only this repository's own recipes know {' and '.join(sorted(unknown))}"
        )
    if host.WINDOWS:
        return RehearsalTarget(why_no_gpu="the miniature has none for Windows")
    compilers = [rocm for rocm in find_installations() if shutil.which("hipcc", path=rocm.path / "bin")]
    for rocm in compilers:
        if _compiles(rocm, archs, scratch):
            return RehearsalTarget(tuple(archs), rocm)
    if not compilers:
        return RehearsalTarget(why_no_gpu="this machine has no hipcc")
    versions = " or ".join(rocm.version for rocm in compilers)
    return RehearsalTarget(
        why_no_gpu=f"the hipcc of ROCm {versions} cannot compile for {' and '.join(archs)}"
    )


def _compiles(rocm: Rocm, archs: Sequence[str], scratch: Path) -> bool:
    (scratch / "trial.hip").write_text(_TRIAL)
    targets = [f"--offload-arch={arch}" for arch in archs]
    command = [str(rocm.path / "bin/hipcc"), *targets, "-fPIC", "-shared", "trial.hip", "-o", "trial.so"]
    env = with_rocm(environment.inherited(), rocm).env
    return process.run(command, cwd=scratch, env=env, timeout=120).ok
