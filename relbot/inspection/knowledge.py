"""Loads what knowledge.yaml says about GPUs and libraries."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from relbot.yamlfile import Section

Patterns = tuple[str, ...]


class Knowledge(Section):
    generic_targets: dict[str, tuple[str, ...]]
    elf_machines: dict[str, int]
    kernel_libraries: dict[str, Patterns]
    system_libraries: Patterns
    rocm_libraries: Patterns
    torch_libraries: Patterns
    implied_versions: dict[str, str]

    def targets_for(self, arch: str) -> frozenset[str]:
        """Returns the compiler targets whose code this GPU runs."""
        return frozenset([arch, *(name for name, gpus in self.generic_targets.items() if arch in gpus)])

    def holds_kernels(self, project: str, path: str) -> bool:
        return _matches(path, self.kernel_libraries.get(project, ()))

    def is_system(self, library: str) -> bool:
        return _matches(library.lower(), self.system_libraries)

    def is_rocm(self, library: str) -> bool:
        return _matches(library.lower().removeprefix("lib"), self.rocm_libraries)

    def is_torch(self, library: str) -> bool:
        return _matches(library.lower().removeprefix("lib"), self.torch_libraries)


@cache
def knowledge() -> Knowledge:
    return Knowledge.model_validate(YAML(typ="safe").load(Path(__file__).with_suffix(".yaml")))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
