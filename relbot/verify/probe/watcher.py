"""The comparer as `relbot doctor --compare` uses it, inside a user's program.

Beside the first call of each kind, it compares every call that turns finite numbers into NaN or infinity,
and some later calls, since a fault may depend on the values.
"""

from __future__ import annotations

import math
import os
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch

from . import CannotTest, differences, reference, reproducer
from .call_sites import call_site
from .calls import Call, is_inexact, tensors_in, type_name
from .comparer import Comparer, Finding
from .tolerances import tolerance

# Seconds for later calls. Up to the first figure each is compared, and then the 2nd, 4th, 8th and so on.
_FOR_EVERY_CALL, _FOR_LATER_CALLS = 1.0, 5.0
_MAX_SUSPICIONS = 3  # of one kind of call: a program may take the logarithm of zero at every step
_MAX_SAVED_BYTES = 1 << 28  # of the tensors that a call changes, which are copied on the device
_FINITE, _INFINITE, _NAN = range(3)
_WATCHED_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_PRODUCTS = re.compile(r"mm_?$|conv|rnn|attention")
_NO_REAL_NUMBER = 1e30
_TF32_LIMIT = 4e-3  # it keeps ten bits of each factor


class Watcher(Comparer):
    """`tell` is given the name and the fields of each event."""

    supports_higher_order_operators = True  # they pass through, where torch would otherwise raise an error

    def __init__(self, device: str, tell: Callable[..., None]) -> None:
        super().__init__(device, self._record)
        self._tell = tell
        self._lock = threading.RLock()  # a comparison borrows the CPU's random generator
        self._thread = threading.local()
        self._calls: Counter[tuple[Any, ...]] = Counter()
        self._suspicions: Counter[tuple[Any, ...]] = Counter()
        self._seconds: dict[tuple[Any, ...], float] = {}  # that a comparison of each kind of call takes
        self._spent_on_later_calls = 0.0
        self._reported: set[tuple[object, ...]] = set()
        if hasattr(os, "register_at_fork"):  # the thread that holds the lock is not in the child
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.RLock()))

    @property
    def is_comparing(self) -> bool:
        """Whether the current thread is inside a comparison."""
        return getattr(self._thread, "is_comparing", False)

    def handle(self, call: Call) -> Any:
        if self.device.type == "cuda" and torch.cuda.is_current_stream_capturing():
            return call.run()  # nothing may be read back while a graph is recorded
        with torch._C.DisableTorchFunction():  # `set_default_device` must not move the reference
            signature = call.signature
            self._calls[signature] += 1
            if self._is_due(signature):
                return self._run_compared(call, signature)
            return self._run_watched(call, signature)

    def run(self, call: Call) -> Any:
        """Runs a call that is being compared, and leaves word of it in case it ends the process."""
        self._tell("running", **_describe(call))
        try:
            returned = call.run()
            if self.device.type == "cuda":
                torch.cuda.synchronize(_device_of(call))
        finally:
            self._tell("ran")
        return returned

    def _compare(self, call: Call, inputs: Call, found: list[Any]) -> Finding:
        # Where the CPU is under test, its kernel of single precision may share the fault.
        if self.device.type != "cpu" and passes_in_single_precision(inputs, found):
            return Finding(call, inputs, "passed")
        return super()._compare(call, inputs, found)

    def _is_due(self, signature: tuple[Any, ...]) -> bool:
        if signature not in self._seconds:
            return True
        count = self._calls[signature]
        limit = _FOR_LATER_CALLS if count & (count - 1) == 0 else _FOR_EVERY_CALL
        return self._spent_on_later_calls + self._seconds[signature] < limit

    def _run_compared(self, call: Call, signature: tuple[Any, ...]) -> Any:
        with self._lock:
            started, self._thread.is_comparing = time.monotonic(), True
            self.seen.clear()
            try:
                return super().handle(call)
            finally:
                self._thread.is_comparing = False
                seconds = time.monotonic() - started
                if signature in self._seconds:
                    self._spent_on_later_calls += seconds
                self._seconds[signature] = seconds

    def _run_watched(self, call: Call, signature: tuple[Any, ...]) -> Any:
        """Runs a call, and compares it afterwards if its results are less finite than its inputs."""
        written = call.written
        size = sum(tensor.numel() * tensor.element_size() for tensor in written)
        if size > _MAX_SAVED_BYTES or self._suspicions[signature] >= _MAX_SUSPICIONS:
            return call.run()
        saved = {id(tensor): tensor.detach().clone() for tensor in written}
        returned = call.run()
        if level := _level(reference.results_of(call, returned)):
            before = call.map(lambda value: saved.get(id(value), value))
            if level > _level([*_read_by(before), *before.named.values()]):
                self._suspicions[signature] += 1
                self._compare_afterwards(call, before, returned)
        return returned

    def _compare_afterwards(self, call: Call, before: Call, returned: Any) -> None:
        with self._lock:
            self._thread.is_comparing = True
            try:
                self._record(self._compare(call, before.copied_to("cpu"), self._fetch(call, returned)))
            finally:
                self._thread.is_comparing = False

    def _record(self, finding: Finding) -> None:
        call, state = finding.call, finding.state
        if state == "error":  # the program is given the error itself
            return
        if state == "wrong" and _is_tf32_rounding(finding):
            state = "passed"
        # Devices rightly differ in how they pass a NaN on, and the call that made it has been reported.
        if state == "wrong" and self._reported and any(map(_is_spoilt, _read_by(finding.inputs))):
            state = "untested"
        self._tell("compared", operator=call.name, state=state)
        if state == "wrong" and self._is_new(state, call.name):
            self._report_wrong(finding)
        elif state == "overflow" and not _casts_no_real_numbers(finding.inputs):
            fields = _describe(call)
            if self._is_new(state, call.name, fields.get("file"), fields.get("line")):
                fits = _fits_wider_type(finding.inputs)
                self._tell("overflow", **fields, too_small=_narrowest_type(call) if fits else None)

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._reported
        self._reported.add(key)
        return is_new

    def _report_wrong(self, finding: Finding) -> None:
        fields = {**_describe(finding.call), "detail": finding.detail}
        try:
            fields["script"] = reproducer.script_for(finding, self.device.type)
        except Exception as problem:  # the finding matters more than its script
            fields["no_script"] = str(problem) if isinstance(problem, CannotTest) else repr(problem)
        self._tell("wrong", **fields, unstable=finding.unstable)
        with suppress(Exception):  # the program may have closed or replaced the stream
            message = f"relbot: {finding.call.name} gave a wrong result. The report follows when the program"
            print(f"\n{message} ends, or on Ctrl-C.", file=sys.stderr, flush=True)


def passes_in_single_precision(inputs: Call, found: list[Any]) -> bool:
    """Whether a 16-bit convolution agrees with the CPU's FP32, which is exact enough and far quicker.

    Convolutions take most of the time of an image. One that does not pass gets the full comparison.
    """
    if inputs.name != "convolution" or inputs.dtype not in ("float16", "bfloat16"):
        return False
    try:
        expected = inputs.map(lambda value: value.float() if torch.is_tensor(value) else value).run()
    except RuntimeError:
        return False
    if found[0].shape != expected.shape:
        return False
    return differences.plain_errors(found[0], expected)[0] <= tolerance(inputs.dtype)


def _describe(call: Call) -> dict[str, Any]:
    return {
        "operator": call.name,
        "dtype": call.dtype,
        "inputs": call.describe(),
        "shapes": [list(tensor.shape) for tensor in call.tensors],
        "device": str(_device_of(call)),
        **call_site(),
    }


def _device_of(call: Call) -> Any:
    places = [*(tensor.device for tensor in call.tensors), torch.device(call.kwargs.get("device") or "cpu")]
    return next((place for place in places if place.type != "cpu"), places[-1])


def _read_by(call: Call) -> list[Any]:
    """The tensors whose values the call uses. The others may hold whatever was in memory."""
    named = call.named
    unread = {argument.name for argument in call.operator._schema.arguments if argument.is_out}
    if call.name in ("copy_", "fill_", "zero_") or (call.name.endswith("mm") and named.get("beta") == 0):
        unread.add("self")
    return list(tensors_in([value for name, value in named.items() if name not in unread]))


def _level(values: Iterable[Any]) -> int:
    """Whether these numbers and tensors are all finite, or hold an infinity, or hold a NaN."""
    numbers = []
    for value in values:
        if isinstance(value, float):
            numbers.append(value)
        elif isinstance(value, torch.Tensor) and value.dtype in _WATCHED_TYPES and value.numel():
            numbers += [end.item() for end in torch.aminmax(value)]
    if all(map(math.isfinite, numbers)):
        return _FINITE
    return _NAN if any(map(math.isnan, numbers)) else _INFINITE


def _is_spoilt(tensor: Any) -> bool:
    """Whether it holds NaN or positive infinity. Negative infinity is what a mask is made of."""
    return tensor.dtype in _WATCHED_TYPES and not bool((tensor.double() < math.inf).all())


def _casts_no_real_numbers(inputs: Call) -> bool:
    """Whether it casts a mask of the lowest number, or memory that nobody wrote. Neither is an overflow."""
    return inputs.name in ("_to_copy", "copy_") and differences.largest(inputs.tensors[-1]) > _NO_REAL_NUMBER


def _narrowest_type(call: Call) -> str:
    types = [*(tensor.dtype for tensor in call.tensors), call.kwargs.get("dtype") or torch.float64]
    return type_name(min(filter(is_inexact, types), key=lambda one: torch.finfo(one).max, default=call.dtype))


def _fits_wider_type(inputs: Call) -> bool:
    return all(map(differences.is_finite, tensors_in(reference.expected_results(inputs))))


def _is_tf32_rounding(finding: Finding) -> bool:
    """Whether the difference is that of TF32, in which some cards multiply FP32 where torch allows it."""
    call, device = finding.call, _device_of(finding.call)
    if device.type != "cuda" or call.dtype != "float32" or not _PRODUCTS.search(call.name):
        return False
    card = torch.cuda.get_device_properties(device)
    has_tf32 = card.gcnArchName.startswith(("gfx94", "gfx95")) if torch.version.hip else card.major >= 8
    return bool(has_tf32 and finding.error * tolerance("float32") <= _TF32_LIMIT)
