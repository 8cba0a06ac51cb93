"""One call of a rerouted operator: its arguments, its type, and whether a reroute is meant for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from .reroutes import Reroute
from .siblings import base_name

TALL = 1 << 19  # the rows of a product above which `tall-products` applies
_MAKE_INTEGERS = ("arange", "randint", "randperm", "tril_indices", "triu_indices")
# Batch normalisation updates these, although its schemas do not say so.
_RUNNING_STATISTICS = ("running_mean", "running_var")


class Call(NamedTuple):
    operator: Any  # an overload, such as torch.ops.aten.add.Tensor
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return base_name(self.operator._schema.name.removeprefix("aten::"))

    @property
    def tensors(self) -> list[Any]:
        return list(tensors_in([self.args, list(self.kwargs.values())]))

    @property
    def dtype(self) -> Any:
        """The type of the first floating-point input, or else of the first integers, as in the gate."""
        if types := [tensor.dtype for tensor in self.tensors]:
            return min(types, key=lambda dtype: (not is_inexact(dtype), dtype == torch.bool))
        if self.kwargs.get("dtype") is not None:
            return self.kwargs["dtype"]
        if self.name in _MAKE_INTEGERS and not any(isinstance(value, float) for value in self.args):
            return torch.int64
        return torch.get_default_dtype()

    @property
    def named(self) -> dict[str, Any]:
        """The given arguments, by their names in the schema."""
        arguments = self.operator._schema.arguments
        return {arguments[index].name: value for index, value in enumerate(self.args)} | self.kwargs

    @property
    def written(self) -> list[Any]:
        """The tensors that the call changes."""
        named = self.named
        names = [one.name for one in self.operator._schema.arguments if is_written(one)]
        if "batch_norm" in self.name and "backward" not in self.name:
            names += [name for name in _RUNNING_STATISTICS if name not in names]
        return list(tensors_in([named.get(name) for name in names]))

    def run(self) -> Any:
        return self.operator(*self.args, **self.kwargs)

    def map(self, change: Callable[[Any], Any]) -> Call:
        """The same call, with `change` applied to each argument and to each item of a list."""
        kwargs = {name: map_values(change, value) for name, value in self.kwargs.items()}
        return Call(self.operator, map_values(change, self.args), kwargs)

    def with_argument(self, name: str, value: Any) -> Call:
        """The same call with one argument replaced, if the operator has one of that name."""
        for index, argument in enumerate(self.operator._schema.arguments):
            if argument.name == name and index < len(self.args):
                return self._replace(args=(*self.args[:index], value, *self.args[index + 1 :]))
            if argument.name == name:
                return self._replace(kwargs={**self.kwargs, name: value})
        return self

    def is_subject_to(self, reroute: Reroute) -> bool:
        if reroute.dtypes and type_name(self.dtype) not in reroute.dtypes:
            return False
        return not reroute.calls or bool(_CONDITIONS[reroute.calls](self))


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def is_written(argument: Any) -> bool:
    return argument.alias_info is not None and bool(argument.alias_info.is_write)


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


def _arguments(call: Call, *names: str) -> list[Any]:
    named = call.named
    return [named[name] for name in names if named.get(name) is not None]


def _has_strided_value(call: Call) -> bool:
    return [one.is_contiguous() for one in _arguments(call, "key", "value")] == [True, False]


def _rows(call: Call) -> int:
    """Of the first input, counting every dimension but the last."""
    return int(call.tensors[0].shape[:-1].numel())


def _is_tall_product(call: Call) -> bool:
    first_factor = _arguments(call, "mat1", "batch1", "self")[0]
    return first_factor.dim() >= 2 and bool(first_factor.shape[-2] > TALL)


def _filter_sides(call: Call) -> list[int]:
    return [side for weight in _arguments(call, "weight") for side in weight.shape[2:]]


_CONDITIONS: dict[str, Callable[[Call], object]] = {
    "heads-over-256": lambda call: any(one.size(-1) > 256 for one in _arguments(call, "query", "value")),
    "masked": lambda call: _arguments(call, "attn_mask", "attn_bias", "bias"),
    "strided-value": _has_strided_value,
    "rows-over-65536": lambda call: _rows(call) > 65536,
    "tall-products": _is_tall_product,
    "tiny-products": lambda call: all(side <= 8 for one in call.tensors for side in one.shape[-2:]),
    "1d": lambda call: len(_filter_sides(call)) == 1,
    "3d": lambda call: len(_filter_sides(call)) == 3,
    "1x1": lambda call: set(_filter_sides(call)) == {1},
}
