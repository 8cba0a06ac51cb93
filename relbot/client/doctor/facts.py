"""Gathers, once, everything that the doctor looks at."""

import platform
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from relbot.client.doctor import standing
from relbot.client.doctor.standing import Standing
from relbot.client.doctor.torch_build import TorchBuild, describe_torch
from relbot.client.doctor.trial import Trial, try_torch
from relbot.client.environment.installed import InstalledRelease, find_release
from relbot.inspection.knowledge import knowledge
from relbot.machine import gpus, rocm, sysroot, visibility
from relbot.machine.gpus import Gpu
from relbot.machine.python import Interpreter, describe
from relbot.machine.rocm import Rocm

CPU = "cpu"
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@dataclass(frozen=True)
class Facts:
    system: str
    linux: str  # the kernel's release; empty on other systems
    has_kfd: bool  # whether GPUs are reached through /dev/kfd, unlike on Windows and in WSL
    in_wsl: bool
    gpus: tuple[Gpu, ...]  # without /dev/kfd, those that torch sees
    idle_cards: dict[str, str | None]  # PCI address -> driver, of those unknown to the compute driver
    access_problem: str | None
    installations: tuple[Rocm, ...]
    interpreter: Interpreter
    release: InstalledRelease | None
    standing: Standing | None
    trial: Trial
    torch: TorchBuild | None
    device: str | None = None  # that the user wants tested
    computes_with_cuda: bool = False  # a CUDA build of torch has been seen to use a card

    @property
    def variables(self) -> dict[str, str]:
        return self.trial.variables

    @property
    def wants_gpu(self) -> bool:
        """Whether an AMD GPU is expected.

        It is, unless the user chose a build without ROCm, or is testing the CPU or another maker's card.
        """
        if self.device == CPU or self.computes_with_cuda:
            return False
        return self.release is None or bool(self.release.key.gpus)

    @property
    def install_command(self) -> str:
        return "`relbot install`" if self.release and self.release.source else "`relbot install OWNER/NAME`"

    @cached_property
    def visible_gpus(self) -> list[Gpu]:
        return visibility.visible(self.gpus, self.variables) if self.has_kfd else list(self.gpus)

    @cached_property
    def main_gpu(self) -> Gpu | None:
        """The GPU to examine. Best is a visible one, then one that torch has code for, then a card."""
        return min(
            self.visible_gpus or self.gpus,
            key=lambda gpu: (self.has_code_for(self.arch_used(gpu)) is False, gpu.integrated),
            default=None,
        )

    def override_of(self, gpu: Gpu | None) -> tuple[str, str]:
        """Returns the name and value of a GPU's override. One for this GPU wins over the general one."""
        own = f"{OVERRIDE}_{gpu.node}" if gpu else OVERRIDE
        name = own if self.variables.get(own) else OVERRIDE
        return name, self.variables.get(name, "")

    def claimed_arch(self, gpu: Gpu | None) -> str | None:
        """Reads a GPU's override as an architecture: `9.0.10` is gfx90a. None if unset or malformed."""
        parts = re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", self.override_of(gpu)[1].strip())
        return f"gfx{int(parts[1])}{int(parts[2]):x}{int(parts[3]):x}" if parts else None

    def arch_used(self, gpu: Gpu) -> str:
        """Names the code that a GPU runs: its own, or through an override that of a close relative."""
        claimed = self.claimed_arch(gpu)
        lacks_own = self.has_code_for(gpu.arch) is False
        borrows = claimed and lacks_own and self.has_code_for(claimed) and _related(claimed, gpu.arch)
        return claimed if claimed and borrows else gpu.arch

    def can_run_on(self, gpu: Gpu) -> bool | None:
        """Whether this GPU can run torch's code as the variables stand. None if that is not known.

        An override that one GPU depends on holds for the others too, and ruins any that is no relative.
        """
        claimed = self.claimed_arch(gpu)
        needed = any(
            self.arch_used(each) == claimed != each.arch for each in self.gpus if not each.integrated
        )
        return _related(claimed, gpu.arch) if claimed and needed else self.has_code_for(self.arch_used(gpu))

    def has_code_for(self, arch: str) -> bool | None:
        """Whether torch was compiled for this architecture. None if that is not known."""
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

    @property
    def rocm_series(self) -> str | None:
        """The series of the ROCm that torch was built for, or else of the one that it would load."""
        built_for = self.torch.rocm if self.torch else None
        found = self.loaded_rocm or self.fitting_rocm
        return built_for or (found.series if found else None)


def gather(python: Path, *, compute: bool = True, device: str | None = None) -> Facts:
    root = sysroot.resolve()
    interpreter = describe(python)
    trial = try_torch(python, compute=compute and device in (None, "cuda", "cuda:0"))
    release = find_release(interpreter)
    known = standing.ask(release, interpreter) if release else None
    if release and known and known.build:
        release = replace(release, requirements=known.build.requirements, runtime_env=known.build.runtime_env)
    in_wsl = gpus.in_wsl()
    has_kfd = interpreter.platform.startswith("linux") and not in_wsl
    linux = sysroot.read(root / "proc/sys/kernel/osrelease")
    name = re.search(r'^PRETTY_NAME="?([^"\n]+)', sysroot.read(root / "etc/os-release"), re.MULTILINE)
    return Facts(
        system=name[1] if name else f"{platform.system()} {platform.release()}",
        linux=linux,
        has_kfd=has_kfd,
        in_wsl=in_wsl,
        gpus=tuple(gpus.find_gpus() if has_kfd else _seen_by_torch(trial)),
        idle_cards={address: gpus.driver_of(address) for address in gpus.cards_without_compute()},
        access_problem=gpus.access_problem(),
        installations=tuple(rocm.find_installations()),
        interpreter=interpreter,
        release=release,
        standing=known,
        trial=trial,
        torch=describe_torch(interpreter, trial),
        device=device,
    )


def _seen_by_torch(trial: Trial) -> list[Gpu]:
    return [
        Gpu(arch, index, gpus.is_integrated(arch), name)
        for index, (name, arch) in enumerate(zip(trial.devices or (), trial.device_archs, strict=False))
        if arch
    ]


def _related(one: str, other: str) -> bool:
    """Whether two architectures differ only in the last digit and share a generic target."""
    return one[:-1] == other[:-1] and not knowledge().targets_for(one).isdisjoint(
        knowledge().targets_for(other)
    )
