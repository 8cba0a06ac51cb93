"""Copies functions of the probe into a script that stands alone, with all that they use."""

from __future__ import annotations

import ast
import inspect
from types import GenericAlias
from typing import Any

import torch


class Excerpts:
    """Collects source. `refer` returns an expression for a function, and adds what that expression needs."""

    def __init__(self) -> None:
        self._imports = {"import math", "import sys", "import torch", "from typing import Any"}
        self._constants: dict[str, str] = {}
        self._definitions: dict[str, str] = {}

    def refer(self, function: Any) -> str:
        outer, _, inner = function.__qualname__.partition(".")
        if not inner:
            self._add(outer, function)
            return str(outer)
        self._add(outer, function.__globals__[outer])  # a function that made this one
        given = inspect.getclosurevars(function).nonlocals
        return f"{outer}({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    @property
    def imports(self) -> str:
        return "\n".join(sorted(self._imports, key=lambda line: (line.startswith("from"), line)))

    @property
    def definitions(self) -> str:
        return "\n\n\n".join(filter(None, ["\n".join(self._constants.values()), *self._definitions.values()]))

    def _add(self, name: str, value: Any) -> None:
        if value is torch.ops.aten:
            self._constants[name] = f"{name} = torch.ops.aten"
        elif inspect.ismodule(value):
            self._imports.add(f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else ""))
        elif isinstance(value, GenericAlias):
            self._constants[name] = f"{name} = {value!r}".replace("typing.", "")
        elif not callable(value):
            self._constants[name] = f"{name} = {literal(value)}"
        elif not value.__module__.startswith(str(__package__)):
            self._imports.add(f"from {value.__module__} import {name}")
        elif name not in self._definitions:
            self._definitions[name] = inspect.getsource(value).rstrip()
            tree = ast.parse(self._definitions[name])
            known = vars(inspect.getmodule(value))
            names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
            local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
            local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
            for used in sorted({node.id for node in names} & known.keys() - local):
                self._add(used, known[used])


def literal(value: Any) -> str:
    """Python source for a plain value."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    return repr(value)
