"""Calls a function once a module has been imported. torch's own hook for that can be switched off."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing `typing` would slow down every start of Python
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def call_after_import(module: str, function: Callable[[], None]) -> None:
    sys.meta_path.insert(0, _Finder(module, function))


class _Finder:
    def __init__(self, module: str, function: Callable[[], None]) -> None:
        self._module = module
        self._function = function

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._module:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self._function)
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, function: Callable[[], None]) -> None:
        self._loader = loader
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self._loader  # some tools go by the loader's type
        self._loader.exec_module(module)
        self._function()
