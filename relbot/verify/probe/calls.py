"""One call of one of torch's operators: its name, type and arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch

# Batch normalisation updates these, although its schemas do not say so.
_RUNNING_STATISTICS = ("running_mean", "running_var")
_MAX_SHAPES = 6


@dataclass(frozen=True)
class Call:
    operator: Any  # an overload, such as torch.ops.aten.add.Tensor
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """ATen's name with no overload. Another library's operator keeps its prefix."""
        return str(self.operator._schema.name).removeprefix("aten::")

    @property
    def overload(self) -> str:
        return str(self.operator._schema.overload_name) or "default"

    @property
    def tensors(self) -> list[Any]:
        return list(tensors_in((self.args, list(self.kwargs.values()))))

    @property
    def dtype(self) -> str:
        """The type of the first floating-point input, or else of the first integers."""
        types = [tensor.dtype for tensor in self.tensors]
        if not types:
            return type_name(self.kwargs.get("dtype") or self._default_type())
        return type_name(min(types, key=lambda dtype: (not is_inexact(dtype), dtype == torch.bool)))

    @property
    def named(self) -> dict[str, Any]:
        """Every argument by its name in the schema, with the defaults."""
        values = {}
        for index, argument in enumerate(self.operator._schema.arguments):
            if index < len(self.args):
                values[argument.name] = self.args[index]
            else:
                values[argument.name] = self.kwargs.get(argument.name, argument.default_value)
        return values

    @property
    def written(self) -> list[Any]:
        """The tensors that the call changes."""
        names = _written_names(self.operator)
        if not names:
            return []
        named = self.named
        return list(tensors_in([named[name] for name in names]))

    @property
    def signature(self) -> tuple[Any, ...]:
        """What makes a call distinct: its operator, and its arguments' shapes, strides, types and options."""
        return self.operator, _signature(self.args), _signature(list(self.kwargs.items()))

    def run(self) -> Any:
        return self.operator(*self.args, **self.kwargs)

    def map(self, change: Callable[[Any], Any]) -> Call:
        """The same call, with `change` applied to each argument and to each item of a list."""
        kwargs = {name: map_values(change, value) for name, value in self.kwargs.items()}
        return Call(self.operator, map_values(change, self.args), kwargs)

    def with_arguments(self, /, **changes: Any) -> Call:
        """The same call with some arguments replaced, by their names in the schema."""
        args, kwargs = list(self.args), dict(self.kwargs)
        for index, argument in enumerate(self.operator._schema.arguments):
            if argument.name in changes and index < len(args):
                args[index] = changes[argument.name]
            elif argument.name in changes:
                kwargs[argument.name] = changes[argument.name]
        return replace(self, args=tuple(args), kwargs=kwargs)

    def copied_to(self, device: str) -> Call:
        """The same call on copies of its tensors."""

        def move(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return value.detach().to(device, copy=True)
            if isinstance(value, torch.Generator):
                return None
            return torch.device(device) if isinstance(value, torch.device) else value

        return self.map(move)

    def describe(self) -> str:
        """The inputs' types and shapes, such as `float16[2, 320, 64, 64], float16[320]`."""
        shapes = [f"{type_name(tensor.dtype)}{list(tensor.shape)}" for tensor in self.tensors]
        if len(shapes) > _MAX_SHAPES:
            shapes[_MAX_SHAPES:] = ["..."]
        return ", ".join(shapes) or "no tensor"

    def _default_type(self) -> Any:
        whole = self.name in ("arange", "randint", "randperm", "tril_indices", "triu_indices")
        if whole and not any(isinstance(value, float) for value in self.args):
            return torch.int64
        return torch.get_default_dtype()


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def map_values(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list):
        return [map_values(change, item) for item in value]
    if isinstance(value, tuple):
        return tuple(map_values(change, item) for item in value)
    return change(value)


@cache
def _written_names(operator: Any) -> tuple[str, ...]:
    normalises = "batch_norm" in operator._schema.name and "backward" not in operator._schema.name
    return tuple(
        argument.name
        for argument in operator._schema.arguments
        if (argument.alias_info and argument.alias_info.is_write)
        or (normalises and argument.name in _RUNNING_STATISTICS)
    )


def _signature(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride(), value.is_cpu
    if isinstance(value, (list, tuple)):
        return tuple(_signature(item) for item in value)
    if isinstance(value, float):
        # Kernels have shortcuts for round values. The others, such as a learning rate, change at every step.
        return value if abs(value) <= 4 and (2 * value).is_integer() else float
    if isinstance(value, (int, str, torch.dtype, torch.device, torch.memory_format)):
        return value
    return type(value)
