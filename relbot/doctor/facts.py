"""Everything that the doctor looks at, gathered once."""

import os
import platform
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relbot import console
from relbot.doctor.torch_build import TorchBuild, describe_torch
from relbot.doctor.trial import Trial, try_torch
from relbot.errors import UsageError
from relbot.inspection.knowledge import knowledge
from relbot.machine import gpus, rocm, sysroot, visibility
from relbot.machine.gpus import Gpu
from relbot.machine.python import Interpreter, describe
from relbot.machine.rocm import Rocm
from relbot.model.receipt import Receipt


@dataclass(frozen=True)
class Facts:
    system: str
    linux: str  # the kernel's release; empty on other systems
    has_kfd: bool  # whether GPUs are reached through /dev/kfd, unlike on Windows and in WSL
    gpus: tuple[Gpu, ...]
    idle_cards: dict[str, str | None]  # PCI address -> driver, of those unknown to the compute driver
    access_problem: str | None
    installations: tuple[Rocm, ...]
    interpreter: Interpreter
    receipt: Receipt | None
    trial: Trial
    torch: TorchBuild | None

    @property
    def variables(self) -> dict[str, str]:
        return self.trial.variables

    @property
    def wants_gpu(self) -> bool:
        """False only where `relbot install` was asked for a build without ROCm."""
        return self.receipt is None or bool(self.receipt.key.gpus)

    @property
    def install_command(self) -> str:
        return "`relbot install`" if self.receipt else "`relbot install OWNER/NAME`"

    @cached_property
    def visible_gpus(self) -> list[Gpu]:
        return visibility.visible(self.gpus, self.variables)

    @cached_property
    def main_gpu(self) -> Gpu | None:
        """The one that the user means: visible, served by this torch, and a card, in that order."""
        return min(
            self.visible_gpus or self.gpus,
            key=lambda gpu: (self.has_code_for(gpu.arch) is False, gpu.integrated),
            default=None,
        )

    def has_code_for(self, arch: str) -> bool | None:
        """None if that is not known."""
        if not (self.torch and self.torch.targets):
            return None
        return not knowledge().targets_for(arch).isdisjoint(self.torch.targets)

    @cached_property
    def loaded_rocm(self) -> Rocm | None:
        """The installation whose HIP library `import torch` really loaded."""
        parents = self.trial.hip_library.parents[1:3] if self.trial.hip_library else ()
        return next(filter(None, map(rocm.installation_at, parents)), None)

    @property
    def fitting_rocm(self) -> Rocm | None:
        wanted = self.torch.rocm if self.torch else None
        return next((found for found in self.installations if wanted in (None, found.series)), None)


def gather(python: Path) -> Facts:
    root = sysroot.resolve()
    interpreter = describe(python)
    trial = try_torch(python)
    linux = sysroot.read(root / "proc/sys/kernel/osrelease")
    name = re.search(r'^PRETTY_NAME="?([^"\n]+)', sysroot.read(root / "etc/os-release"), re.MULTILINE)
    return Facts(
        system=name[1] if name else f"{platform.system()} {platform.release()}",
        linux=linux,
        has_kfd=interpreter.platform.startswith("linux") and not os.access(root / "dev/dxg", os.F_OK),
        gpus=tuple(gpus.find_gpus()),
        idle_cards={address: gpus.driver_of(address) for address in gpus.cards_without_compute()},
        access_problem=gpus.access_problem(),
        installations=tuple(rocm.find_installations()),
        interpreter=interpreter,
        receipt=_receipt(interpreter),
        trial=trial,
        torch=describe_torch(interpreter, trial),
    )


def _receipt(interpreter: Interpreter) -> Receipt | None:
    try:
        return Receipt.find(interpreter.prefix)
    except UsageError as problem:
        console.warn(f"{problem.message} Going on without it.")
        return None
