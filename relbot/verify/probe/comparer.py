"""The comparer: it watches a running program, and compares each distinct call on a device with the CPU.

    findings = []
    with Comparer("cuda:0", findings.append):
        model(inputs)

It serves the gate, `doctor --check` and `doctor --compare`. The program's results and random numbers stay
as they would be without it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import CannotTest, reference, verdicts
from .calls import Call
from .differences import as_doubles
from .verdicts import Verdict

_LIBRARIES = ("aten", "torchvision")  # another library's operator may do more than return a result
# These compute nothing, or their results depend on memory that they do not own.
_NOT_COMPARED = frozenset(
    """
    empty empty_like empty_strided empty_permuted new_empty new_empty_strided _efficientzerotensor resize_
    resize_as_ _resize_output_ set_ _unsafe_view unsafe_split unsafe_split_with_sizes as_strided_copy
    as_strided_scatter view_copy lift_fresh lift_fresh_copy _local_scalar_dense record_stream is_pinned
    _pin_memory is_same_size is_set_to _has_compatible_shallow_copy_type _assert_async _assert_tensor_metadata
    _linalg_check_errors _fused_sdp_choice _cudnn_rnn_flatten_weight _cudnn_init_dropout_state
    _use_cudnn_ctc_loss _use_miopen_ctc_loss _nested_tensor_from_mask_left_aligned
    """.split()  # noqa: SIM905
)
_REPEATS = 3


@dataclass(frozen=True)
class Finding:
    call: Call  # as the program made it; an argument that it changes has its new values
    inputs: Call  # the same, with CPU copies of the tensors from before the call
    # passed; wrong; overflow (infinity or NaN from finite inputs, as on the CPU); error (it raised on the
    # device and not on the CPU); untested (there is no reference)
    state: str
    detail: str = ""
    error: float = 0.0  # as a share of the limit
    unstable: bool = False  # it was wrong, and right when it was repeated


class Comparer(TorchDispatchMode):  # type: ignore[misc]
    """Calls `report` with a Finding for each distinct call on `device`, from inside that call."""

    def __init__(self, device: str, report: Callable[[Finding], object]) -> None:
        super().__init__()
        self.device = torch.device(device)
        self.report = report
        self.seen: set[tuple[Any, ...]] = set()  # clear it to compare the same calls again

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Tells torch not to import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(operator, tuple(args), kwargs or {})
        if _is_composite(operator, self.device.type):  # inference mode hands these over whole
            with self:
                return operator._op_dk(_composite_key(operator), *args, **call.kwargs)
        if not _computes(operator) or not self._is_on_device(call):
            return call.run()
        return self.handle(call)

    def handle(self, call: Call) -> Any:
        """Runs a call on the device, and compares it if it is the first of its kind."""
        signature = call.signature
        if signature in self.seen:
            return self.run(call)
        self.seen.add(signature)
        inputs = call.copied_to("cpu")
        try:
            returned = self.run(call)
            found = self._fetch(call, returned)
        except Exception as problem:
            if self._runs_on_cpu(inputs):
                self.report(Finding(call, inputs, "error", f"{type(problem).__name__}: {problem}"))
            raise
        self.report(self._compare(call, inputs, found))
        return returned

    def run(self, call: Call) -> Any:
        """Every call that computes on the device goes through here."""
        return call.run()

    def _compare(self, call: Call, inputs: Call, found: list[Any]) -> Finding:
        try:
            expected = reference.expected_results(inputs)
            verdict = self._judge(inputs, found, expected)
        except CannotTest as reason:
            return Finding(call, inputs, "untested", str(reason))
        except Exception as problem:  # whatever the reference raises, the program must go on
            return Finding(call, inputs, "untested", f"the CPU has no reference: {problem}")
        unstable = verdict.state == "wrong" and self._is_ever_right(call, inputs, found, expected)
        return Finding(call, inputs, verdict.state, verdict.detail, verdict.error, unstable)

    def _judge(self, inputs: Call, found: list[Any], expected: list[Any]) -> Verdict:
        return verdicts.judge(inputs, found, expected, ask_cpu=self.device.type != "cpu")

    def _is_ever_right(self, call: Call, inputs: Call, previous: list[Any], expected: list[Any]) -> bool:
        """Repeats a wrong call. One that changes its arguments is left: their copies lie otherwise."""
        if call.written or verdicts.is_random(call):
            return False
        for _ in range(_REPEATS):
            try:
                found = self._fetch(call, self.run(call))
            except RuntimeError:
                return False
            if not _are_equal(found, previous):
                previous = found
                if self._judge(inputs, found, expected).state != "wrong":
                    return True
        return False

    def _fetch(self, call: Call, returned: Any) -> list[Any]:
        results = reference.results_of(call, returned)
        return [value.detach().cpu() if torch.is_tensor(value) else value for value in results]

    def _runs_on_cpu(self, inputs: Call) -> bool:
        try:
            reference.expected_results(inputs)
        except Exception:
            return False
        return True

    def _is_on_device(self, call: Call) -> bool:
        tensors = call.tensors
        if not all(map(_is_plain, tensors)) or call.kwargs.get("layout") not in (None, torch.strided):
            return False
        places = [tensor.device for tensor in tensors]
        if call.kwargs.get("device") is not None:
            places.append(torch.device(call.kwargs["device"]))
        if any(place.type not in ("cpu", self.device.type) for place in places):
            return False
        return any(place.type == self.device.type for place in places or [torch.device("cpu")])


def _are_equal(first: list[Any], second: list[Any]) -> bool:
    pairs = ((one, second[at]) for at, one in enumerate(first) if torch.is_tensor(one))
    return all(torch.equal(*(as_doubles(one).nan_to_num() for one in pair)) for pair in pairs)


def _is_plain(tensor: Any) -> bool:
    ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return ordinary and not (tensor.is_nested or tensor.is_quantized or tensor._is_zerotensor())


@cache
def _computes(operator: Any) -> bool:
    if getattr(operator, "namespace", "") not in _LIBRARIES or not hasattr(operator, "_schema"):
        return False
    if operator.is_view or torch.Tag.inplace_view in operator.tags:
        return False
    return operator._schema.name.partition("::")[2] not in _NOT_COMPARED


@cache
def _is_composite(operator: Any, device_type: str) -> bool:
    """Whether the operator has no kernel of its own, and only calls others."""
    if getattr(operator, "namespace", "") != "aten" or not torch._C._dispatch_has_kernel(operator.name()):
        return False
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    own = (device_type.upper(), "CompositeExplicitAutograd")
    if any(has_kernel(operator.name(), key) for key in own):
        return False
    return bool(has_kernel(operator.name(), "CompositeImplicitAutograd"))


def _composite_key(operator: Any) -> Any:
    """Where a composite operator's code is. A reroute of one sits at BackendSelect."""
    keys = torch._C.DispatchKey
    is_rerouted = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "BackendSelect")
    return keys.BackendSelect if is_rerouted else keys.CompositeImplicitAutograd
