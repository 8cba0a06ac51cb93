"""The route of `cpu` and `vulkan`, which need no ROCm."""

from collections.abc import Mapping

from relbot.config.targets import BuildTarget
from relbot.model.plan import Toolchain
from relbot.rocm.route import BuildMachine, Resolution, Route, Sources, Tools


class NoRocm(Route):
    name = "none"
    description = "a build without ROCm"
    toolchain = "system"
    keys = frozenset()

    def resolve(self, target: BuildTarget, sources: Sources, *, prebuilt_torch: bool) -> Resolution:
        return Resolution(Toolchain(route=self.name, image=target.settings.image))

    def provision(self, machine: BuildMachine, env: Mapping[str, str], *, download: bool) -> Tools:
        return Tools(env)
