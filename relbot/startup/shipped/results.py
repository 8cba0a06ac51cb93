"""Gives a remedy's results the types, strides and identity that the stock kernel's would have."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import torch

from .calls import Call, is_written, map_values


@dataclass(frozen=True)
class _Layout:
    shape: Any
    strides: Any
    dtype: Any

    def empty(self) -> Any:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="meta")


@dataclass(frozen=True)
class _Shapes:
    """A call with a _Layout for each tensor, as the key of a cache."""

    text: str
    call: Call = field(compare=False)


def write(target: Any, source: Any) -> None:
    """Copies a result into an argument. One that is given as `out=` may not have its size yet."""
    if source is target:
        return
    if target.shape != source.shape:
        target.resize_(source.shape)
    target.copy_(source)


def as_stock(call: Call, returned: Any, widened: dict[Any, Any], device: Any = None) -> Any:
    """`widened` maps the types that the remedy replaced, and `device` is where it took the tensors from."""
    declared = call.operator._schema.returns
    if not declared:
        return None
    values = list(returned) if len(declared) > 1 else [returned]
    expected = [None] * len(values)
    if not all(map(is_written, declared)):
        expected = templates(call) or expected
    conformed = []
    for index, result in enumerate(declared):
        if is_written(result):
            conformed.append(_argument_behind(call, result))
        else:
            conformed.append(_conform(call, values[index], expected[index], widened, device))
    return tuple(conformed) if len(declared) > 1 else conformed[0]


def _argument_behind(call: Call, result: Any) -> Any:
    aliases = result.alias_info.before_set
    arguments = call.operator._schema.arguments
    return next(
        call.named[one.name] for one in arguments if is_written(one) and one.alias_info.before_set == aliases
    )


def templates(call: Call) -> list[Any] | None:
    """The stock results with no data. None where their sizes depend on the data, as those of `unique` do."""
    if call.operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
        return None  # it would run all its parts, perhaps while torch.compile traces them
    if "norm" in call.name and all(one.is_cpu and one.dtype == call.dtype for one in call.tensors):
        return None  # the CPU, unlike a GPU, then keeps the statistics in the input's type
    if any(tensor.layout != torch.strided for tensor in call.tensors):
        return None
    shapes = call.map(_without_data)
    return _run_without_data(_Shapes(repr(shapes), shapes))


def _without_data(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _Layout(value.shape, value.stride(), value.dtype)
    if isinstance(value, torch.Generator):
        return None
    return value


@lru_cache(maxsize=1024)  # many of torch's kernels for the device `meta` are slow Python
def _run_without_data(shapes: _Shapes) -> list[Any] | None:
    call = shapes.call.map(lambda value: value.empty() if isinstance(value, _Layout) else value)
    try:
        found = call.with_argument("device", torch.device("meta")).run()
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
        return None
    return list(found) if len(call.operator._schema.returns) > 1 else [found]


def _conform(call: Call, value: Any, template: Any, widened: dict[Any, Any], device: Any) -> Any:
    if isinstance(value, (list, tuple)):
        if template is None:
            return map_values(lambda item: _conform(call, item, None, widened, device), list(value))
        return [_conform(call, item, template[index], widened, device) for index, item in enumerate(value)]
    if not isinstance(value, torch.Tensor):
        return value
    dtype = _narrowed(call, value.dtype, widened) if template is None else template.dtype
    result = value.to(device or value.device, dtype)
    if result.layout != torch.strided:
        return result
    is_shared = any(torch._C._is_alias_of(result, one) for one in call.tensors)
    if template is not None and template.shape == result.shape and template.stride() != result.stride():
        return result.new_empty_strided(template.shape, template.stride()).copy_(result)
    return result.clone() if is_shared else result


def _narrowed(call: Call, dtype: Any, widened: dict[Any, Any]) -> Any:
    """The type of a result that has no template."""
    return call.dtype if widened.get(call.dtype) == dtype else dtype
