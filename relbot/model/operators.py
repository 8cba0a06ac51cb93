"""What the gate found for each of torch's operators, and for each kind of model that it ran."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import SerializerFunctionWrapHandler, StringConstraints, model_serializer

from relbot.model.record import Record

State = Literal["passed", "rerouted", "refused", "error", "wrong", "untested"]
# ATen's name with no overload, such as native_group_norm or add_. Other libraries' have their prefix.
OperatorName = Annotated[str, StringConstraints(pattern=r"^(?:\w+::)?\w+$", max_length=100)]
TypeName = Annotated[str, StringConstraints(pattern=r"^\w+$", max_length=40)]  # torch's, such as float16

WORST_FIRST: tuple[State, ...] = ("wrong", "error", "refused", "rerouted", "passed", "untested")

# No model runs at a useful speed with one of these on the CPU.
CORE_OPERATORS = frozenset(
    {
        *("copy", "_to_copy", "clone", "fill", "zero"),
        *("add", "sub", "rsub", "mul", "div", "neg"),
        *("mm", "addmm", "bmm", "baddbmm"),
        *("convolution", "_convolution", "convolution_backward"),
    }
)
_ESSENTIAL_TYPES = ("float32", "float16")

WORKLOADS = {
    "diffusion": "Image generation",
    "generation": "Language models",
    "fine-tuning": "Fine-tuning",
    "speech": "Speech recognition",
    "image-training": "Image training",
    "video": "Video generation",
}
SAMPLES = "samples"
SWEEPS = {
    "faults": "Faults reported on AMD cards",
    "checks": "The operators of the named checks",
    "sizes": "Common operators at large sizes",
    SAMPLES: "torch's own operator samples",
}


def is_core(name: str) -> bool:
    """Whether this is a core operator, or the in-place form of one."""
    return name.removesuffix("_") in CORE_OPERATORS


class OperatorResult(Record):
    """One operator in one type: that of its first floating-point input, or else of its first integers."""

    name: OperatorName
    dtype: TypeName
    state: State
    detail: str = ""  # of the worst call; empty if it passed
    # The rest describes the calls that failed, for choosing a remedy.
    overloads: tuple[str, ...] = ()  # such as "default", "Tensor" or "out"
    cases: tuple[str, ...] = ()  # a few of the gate's cases that show the failure
    miopen_only: bool = False  # it failed with MIOpen on, and passed whenever MIOpen was off
    unstable: bool = False  # the same call was wrong once and right once
    crashed: bool = False  # it ended or hung the process

    @property
    def key(self) -> str:
        """The form in which a workload lists it."""
        return f"{self.name} {self.dtype}"

    @property
    def blocks(self) -> bool:
        """Whether a release must not ship with it."""
        if self.state == "error":
            return is_core(self.name) and self.dtype in _ESSENTIAL_TYPES
        return self.state == "wrong"

    @model_serializer(mode="wrap")
    def _without_empty_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A manifest holds thousands of these records, and nearly all have three fields."""
        return {name: value for name, value in serialize(self).items() if value}


class WorkloadResult(Record):
    """One of WORKLOADS or SWEEPS."""

    id: str
    title: str
    state: State  # the worst of its operators', or `untested` if it did not run
    detail: str = ""  # why it, or a part of it, did not run
    operators: tuple[str, ...] = ()  # the key of each operator that a workload called; a sweep lists none


class OperatorReport(Record):
    """The results of one run of the gate. `Verification` has the same three fields."""

    operators: tuple[OperatorResult, ...] = ()
    workloads: tuple[WorkloadResult, ...] = ()
    sweeps: tuple[WorkloadResult, ...] = ()


def worst(states: Iterable[State]) -> State:
    return min(states, key=WORST_FIRST.index, default="untested")


def restate(
    workloads: Iterable[WorkloadResult], operators: Sequence[OperatorResult]
) -> tuple[WorkloadResult, ...]:
    """Gives each workload the worst state of its operators, as after some became `rerouted` or `refused`."""
    states = {operator.key: operator.state for operator in operators}
    restated = []
    for workload in workloads:
        state = worst(states[key] for key in workload.operators if key in states)
        if workload.detail and state in ("passed", "rerouted"):
            state = "untested"  # a part of it did not run
        restated.append(workload.model_copy(update={"state": state}))
    return tuple(restated)
