"""Works out what a call should give: on the CPU, in double precision, by another kernel than its own."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch

from .calls import Call, is_inexact, tensors_in
from .twins import TWINS

# Most operators give the same on integers as on doubles. So the reference need not be the integer kernel
# itself, which on the device `cpu` is the one under test. These do not, but give the same in another width.
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_SAME_ON_OTHER_INTEGERS = (
    *(*_BITWISE, "bitwise_not", "bitwise_left_shift", "bitwise_right_shift", "__lshift__", "__rshift__"),
    *("gcd", "lcm", "bincount", "repeat_interleave", "scatter_reduce", "index_reduce"),
)
_ONLY_IN_THEIR_OWN_TYPE = (
    "_to_copy",
    "copy",
    "hash_tensor",
    "avg_pool",
    "histc",
    "sinc",
    "upsample",
    "_upsample",
)
_NOT_DATA = ("index", "indices", "mask", "condition", "sorter")
_EXACT_IN_A_DOUBLE = 2**53
_EXACT_IN_INT32 = 2**31 - 1
_REFERENCE_SEED = 0x5EED0F7E57
# The result depends on the type's own range or spacing.
_IN_THEIR_OWN_TYPE = ("nextafter",)
# These round a number to the tensor's type before they compare with it.
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def widened(call: Call) -> Call:
    """A copy of a call on the CPU, with double precision for every floating-point type."""
    name = call.name.removesuffix("_")
    if name in _IN_THEIR_OWN_TYPE:
        return call.copied_to("cpu")
    named = call.named
    if name in _COMPARISONS and call.overload == "Scalar" and named["self"].is_floating_point():
        rounded = torch.tensor(named["other"], dtype=named["self"].dtype).item()
        call = call.with_arguments(other=rounded)
    if name == "nan_to_num" and named["self"].is_floating_point():
        limits = torch.finfo(named["self"].dtype)
        ends = {"posinf": limits.max, "neginf": limits.min}
        call = call.with_arguments(**{end: ends[end] for end in ends if named[end] is None})
    if name == "_fused_rms_norm" and named["eps"] is None:
        call = call.with_arguments(eps=torch.finfo(torch.float32).eps)
    if "dtype" in named and named["dtype"] is None and not call.tensors:
        call = call.with_arguments(dtype=getattr(torch, call.dtype))
    if named.get("half_to_float"):
        call = call.with_arguments(half_to_float=False)
    return call.map(widen)


def results_of(call: Call, returned: Any) -> list[Any]:
    """What a call returned, in its places, and then the other tensors that it changed."""
    results = _flattened(returned)
    return results + [tensor for tensor in call.written if all(tensor is not other for other in results)]


def run_on_cpu(call: Call) -> list[Any]:
    """The results of a call whose tensors are on the CPU. None stands for one that has no meaning."""
    twin = TWINS.get(call.name)
    with torch.random.fork_rng(devices=[]):  # the program's own random numbers must not change
        torch.default_generator.manual_seed(_REFERENCE_SEED)
        return results_of(call, twin(call) if twin else call.run())


def expected_results(call: Call) -> list[Any]:
    """The reference for a call whose tensors are on the CPU. The call itself is left as it is."""
    if not is_inexact(getattr(torch, call.dtype)) and (other := in_another_type(call)):
        with suppress(RuntimeError):  # it may take nothing but integers
            results = run_on_cpu(other)
            if all(_is_within(tensor, _EXACT_IN_A_DOUBLE) for tensor in tensors_in(results)):
                return results
    return run_on_cpu(widened(call))


def in_another_type(call: Call) -> Call | None:
    """An integer call in a type that gives the same results, if there is one."""
    name = call.name if call.name.endswith("__") else call.name.removesuffix("_")
    named = call.named
    if name == "arange" and not call.tensors and not any(isinstance(end, float) for end in call.args):
        return call.with_arguments(dtype=torch.float64)
    if name.startswith(_ONLY_IN_THEIR_OWN_TYPE) or torch.Tag.nondeterministic_seeded in call.operator.tags:
        return None
    data = {key: value for key, value in named.items() if key not in _NOT_DATA and list(tensors_in(value))}
    tensors = list(tensors_in(list(data.values())))
    types = {tensor.dtype for tensor in tensors}
    if len(types) != 1 or any(is_inexact(dtype) for dtype in types) or call.overload.endswith("out"):
        return None
    if name not in _SAME_ON_OTHER_INTEGERS:
        other, limit = torch.float64, _EXACT_IN_A_DOUBLE
    elif types == {torch.int32}:
        other, limit = torch.int64, _EXACT_IN_INT32
    elif (types == {torch.int64} and _fits_int32(call)) or (types == {torch.bool} and name in _BITWISE):
        other, limit = torch.int32, _EXACT_IN_INT32
    else:
        return None
    # A number beside the tensors is first cast to their type, which may change it.
    numbers = [value for key, value in named.items() if key != "dim" and type(value) in (int, float)]
    smallest, largest = (0, 1) if types == {torch.bool} else _range_of(tensors[0].dtype)
    if any(not max(smallest, -limit) <= number <= min(largest, limit) or number % 1 for number in numbers):
        return None
    if named.get("dtype") is torch.bool or not all(_is_within(tensor, limit) for tensor in tensors):
        return None
    changes = {key: _converted(value, other) for key, value in data.items()}
    if "dtype" in named:
        changes["dtype"] = None
    return call.with_arguments(**changes)


def _fits_int32(call: Call) -> bool:
    return all(_is_within(result, _EXACT_IN_INT32) for result in tensors_in(run_on_cpu(widened(call))))


def _range_of(dtype: Any) -> tuple[int, int]:
    limits = torch.iinfo(dtype)
    return limits.min, limits.max


def _converted(value: Any, dtype: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(dtype)
    return [tensor.to(dtype) for tensor in value]


def _is_within(tensor: Any, limit: int) -> bool:
    return not tensor.numel() or bool(tensor.double().abs().max() < limit)


def widen(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(_wide_type(value.dtype), copy=True)
    return _wide_type(value) if isinstance(value, torch.dtype) else value


def _wide_type(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [item for part in value for item in _flattened(part)]
    return [value]
