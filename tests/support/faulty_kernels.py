"""Plants faults in single kernels of a real torch. It runs as that Python's `sitecustomize`.

PLANTED_KERNELS holds a JSON list. Each fault has an `operator`, a `dtype` and a `kind`, and may have the
`key` of its device, the `place` of the result to spoil, and the `size` from which inputs suffer.
A crash or a hang happens on the host, so a card comes to no harm.
"""

import itertools
import json
import math
import os
import time
import warnings

import torch

SLIGHTLY = {torch.float32: 1.0002, torch.float16: 1.005, torch.bfloat16: 1.02}
LIBRARY = torch.library.Library("aten", "IMPL")
SPOILING = []  # the operators that spoil a result may have faults planted too


def tensors_in(value):
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if torch.is_tensor(value) else []


def type_of(tensors):
    types = [tensor.dtype for tensor in tensors]
    return min(types, key=lambda one: (not (one.is_floating_point or one.is_complex), one == torch.bool))


def spoil(tensor, kind):
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    values = tensor.double().flatten().clone()
    middle = len(values) // 2
    if kind == "zeros":
        values.zero_()
    elif not tensor.is_floating_point():
        values[middle] = float(values[middle] == 0)  # which is a valid index, too
    elif kind == "slightly":
        values *= SLIGHTLY.get(tensor.dtype, SLIGHTLY[torch.float32])
    elif kind == "nan":
        values[middle] = math.nan
    else:
        values[middle] += values.nan_to_num(0, 0, 0).abs().max() / 2 + 0.01
    tensor.copy_(values.view(tensor.shape))


def plant(overload, dtype, kind, key="CPU", place=0, size=0):
    stock, calls = torch.library.get_kernel(overload, key), itertools.count(1)

    def faulty(keys, *args, **kwargs):
        inputs = tensors_in(args)
        args = [as_given(value, overload._schema.arguments[at], inputs) for at, value in enumerate(args)]
        returned = stock.call_boxed(keys, *args, **kwargs)
        results = tensors_in(args[0] if returned is None else returned)
        sources = inputs or results
        if SPOILING or not sources or type_of(sources) != dtype or max(one.numel() for one in sources) < size:
            return returned
        if kind == "crash":
            os.abort()
        if kind == "hang":
            time.sleep(3600)
        if kind == "error":
            raise RuntimeError("invalid device function")
        if place < len(results) and results[place].numel() and (kind != "unstable" or next(calls) % 2):
            SPOILING.append(overload)
            try:
                spoil(results[place], kind)
            finally:
                SPOILING.pop()
        return returned

    LIBRARY.impl(overload, faulty, key, with_keyset=True)


def as_given(value, argument, inputs):
    """torch hands over a tensor that stands for a number as that number, and takes only a tensor back."""
    if str(argument.type) != "Tensor" or not isinstance(value, (bool, int, float)):
        return value
    if inputs and inputs[0].dim() and inputs[0].is_floating_point():
        return torch.tensor(value, dtype=torch.float64)
    return torch.tensor(value, dtype=torch.result_type(inputs[0], value) if inputs else None)


def overloads_of(operator, key):
    """Those that have a kernel for this device, and return their result."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for overload in (getattr(operator, name) for name in operator.overloads()):
        name = overload.name()
        if any(one.is_out for one in overload._schema.arguments) or not torch._C._dispatch_has_kernel(name):
            continue
        is_computed = torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, key)
        if has_kernel(name, key) or (is_computed and not has_kernel(name, "CompositeImplicitAutograd")):
            yield overload


with warnings.catch_warnings(action="ignore"):
    for fault in json.loads(os.environ["PLANTED_KERNELS"]):
        name = fault.pop("operator")
        overloads = list(overloads_of(getattr(torch.ops.aten, name), fault.get("key", "CPU")))
        if not overloads:
            raise SystemExit(f"{name} has no kernel to plant a fault in.")
        for found in overloads:
            plant(found, **fault | {"dtype": getattr(torch, fault["dtype"])})
