"""The comparer as the gate uses it: it keeps the worst finding for each operator, and goes on after a fault.

A call that fails is given the CPU's results. So one fault neither hides the next nor is blamed on it.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import torch

from . import reference
from .calls import Call, is_inexact, map_values, tensors_in
from .comparer import Comparer, Finding

_SEVERITY = ("untested", "passed", "error", "wrong")
# Neither says anything about a kernel.
_NO_SUCH_KERNEL = re.compile(r"not implemented for '|Could not run '\w+::")
_OUT_OF_MEMORY = re.compile(r"out of memory|alloc_?failed|can't allocate memory", re.IGNORECASE)
# Most processors emulate 16-bit products, and would take minutes for one layer of a real model.
_MOST_IN_16_BITS = 2e8


class Recorder(Comparer):
    """`note` is told of each call before the device runs it, and is given None once the device is done."""

    def __init__(
        self,
        device: str,
        note: Callable[[list[Any] | None], None],
        avoid: Collection[tuple[str, str, bool]] = (),
        every_call: bool = False,
        is_workload: bool = False,
    ) -> None:
        super().__init__(device, self._record)
        self.results: dict[tuple[str, str, bool], dict[str, Any]] = {}  # by name, type and MIOpen's state
        self._note, self.avoid, self._every_call = note, avoid, every_call
        self._spares_cpu = is_workload and self.device.type == "cpu"
        self._failed: set[tuple[Any, ...]] = set()
        self._failure: Finding | None = None

    def forget_convolutions(self) -> None:
        """Switching MIOpen off changes their kernels, but not their names."""
        self.seen = {signature for signature in self.seen if "convolution" not in str(signature[0])}
        self._failed = {signature for signature in self._failed if "convolution" not in str(signature[0])}

    def handle(self, call: Call) -> Any:
        if self._spares_cpu and _multiplications(call) > _MOST_IN_16_BITS:
            return _in_float32(call)
        key = kernel_of(call)
        self.results.setdefault(key, {"state": "untested", "detail": "", "error": 0.0, "overloads": []})
        if key in self.avoid or (self._failed and call.signature in self._failed):
            with suppress(RuntimeError):
                return self._from_cpu(call, call.copied_to("cpu"))
            if key in self.avoid:
                raise RuntimeError(f"{call.name} crashes, and the CPU cannot stand in for it")
        if self._every_call:
            self.seen.clear()
        self._failure = None
        try:
            returned = super().handle(call)
        except Exception:
            if self._failure:
                with suppress(RuntimeError):  # a vendor's operator has no kernel on the CPU
                    return self._from_cpu(call, self._failure.inputs)
            raise
        if self._failure:
            _overwrite(reference.results_of(call, returned), reference.expected_results(self._failure.inputs))
        return returned

    def run(self, call: Call) -> Any:
        self._note([*kernel_of(call), call.overload, call.describe()])
        try:
            returned = call.run()
            self._wait()
        except Exception as problem:
            self._exit_if_device_is_lost(problem)
            self._note(None)
            raise
        self._note(None)
        return returned

    def _wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)

    def _exit_if_device_is_lost(self, problem: Exception) -> None:
        """After some errors every later call of the process fails too, so they count as a crash."""
        try:
            self._wait()
        except RuntimeError:
            print(f"{type(problem).__name__}: {problem}", file=sys.stderr, flush=True)
            os._exit(1)

    def _record(self, finding: Finding) -> None:
        state = "passed" if finding.state == "overflow" else finding.state
        if state == "error" and _OUT_OF_MEMORY.search(finding.detail):
            return
        if state == "error" and _NO_SUCH_KERNEL.search(finding.detail):
            state = "untested"
        result = self.results[kernel_of(finding.call)]
        if state in ("error", "wrong"):
            self._failure = finding
            self._failed.add(finding.call.signature)
            result["overloads"] = sorted({*result["overloads"], finding.call.overload})
            result["unstable"] = result.get("unstable", False) or finding.unstable
        rank = (_SEVERITY.index(state), finding.error)
        if rank >= (_SEVERITY.index(result["state"]), result["error"]):
            detail = "" if state == "passed" else f"For {finding.inputs.describe()}, {finding.detail}"
            result.update(state=state, error=finding.error, detail=detail)

    def _from_cpu(self, call: Call, inputs: Call) -> Any:
        """Runs a call on the CPU in place of the device."""
        wide = reference.widened(inputs)
        returned = wide.run()
        changed = {id(copy): call.written[at] for at, copy in enumerate(wide.written)}
        _overwrite(call.written, wide.written)
        types = iter(_result_types(inputs, returned))

        def place(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            dtype = next(types)
            return changed[id(value)] if id(value) in changed else value.to(dtype).to(self.device)

        return map_values(place, returned)


def kernel_of(call: Call) -> tuple[str, str, bool]:
    """The operator's name and type, and whether MIOpen is on."""
    return call.name, call.dtype, bool(torch.backends.cudnn.enabled)


def _multiplications(call: Call) -> int:
    """About how many a 16-bit product or convolution takes. It is zero for any other call."""
    if call.name not in ("mm", "addmm", "convolution", "convolution_backward") or "16" not in call.dtype:
        return 0
    if call.overload != "default":
        return 0
    given = call.named
    if "mat2" in given:
        return int(given.get("mat1", given["self"]).numel() * given["mat2"].shape[1])
    forward = given["input"].numel() * given["weight"].numel() // max(1, given["input"].shape[1])
    return int(forward if call.name == "convolution" else 8 * forward)


def _in_float32(call: Call) -> Any:
    returned = call.map(lambda value: value.float() if torch.is_tensor(value) else value).run()
    return map_values(lambda one: one if one is None else one.to(getattr(torch, call.dtype)), returned)


def _result_types(inputs: Call, wide_results: Any) -> list[Any]:
    wide = list(tensors_in(wide_results))
    with suppress(RuntimeError):
        types = [tensor.dtype for tensor in tensors_in(inputs.copied_to("meta").run())]
        if len(types) == len(wide):
            return types
    own = getattr(torch, inputs.dtype)
    return [own if tensor.dtype == torch.float64 and is_inexact(own) else tensor.dtype for tensor in wide]


def _overwrite(results: list[Any], right: list[Any]) -> None:
    for result, value in zip(results, right):  # noqa: B905
        if torch.is_tensor(result) and torch.is_tensor(value) and result.shape == value.shape:
            result.detach().copy_(value.to(result.dtype))
