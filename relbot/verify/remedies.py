"""Chooses the remedies to try for an operator that failed the gate, and keeps track of those tried."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from relbot.model.operators import OperatorResult, is_core
from relbot.model.reroutes import Remedy, Reroute
from relbot.startup.shipped import siblings

_HALVES = ("float16", "bfloat16")
# The kernels for the types of one kind are made from the same source. Each kind's narrowest comes first.
_KINDS = (
    (*_HALVES, "float32", "float64"),
    ("complex64", "complex128"),
    ("bool", "uint8", "int8", "int16", "int32", "int64"),
)
_WIDENABLE = (*_HALVES, "float32", "complex64", "uint8", "int8", "int16", "int32")
_NEEDED_BY_EVERY_REMEDY = ("copy", "_to_copy")

Kernel = tuple[frozenset[str], str]  # the operators that share it, and its type


def kernel_of(result: OperatorResult) -> Kernel:
    return siblings.family(result.name), result.dtype


def reaches_core(result: OperatorResult) -> bool:
    """Whether a reroute of this operator would act on a core operator."""
    return any(map(is_core, siblings.family(result.name)))


def candidates(result: OperatorResult) -> list[Remedy]:
    """The remedies that may help, best first."""
    if siblings.base_name(result.name) in _NEEDED_BY_EVERY_REMEDY:
        return []
    choice = siblings.choice_of(result.name)
    found: list[Remedy] = []
    if choice and (result.name in choice.vendors or result.miopen_only):
        found.append("plain-attention" if choice.remedy == "plain-attention" else "without-miopen")
    on_gpu: list[Remedy] = ["decomposition"]
    if result.dtype in _WIDENABLE:
        # Most cards do FP64 at a small part of FP32's speed, which is felt in the core operators.
        on_gpu.insert(1 if result.dtype == "float32" and reaches_core(result) else 0, "wider-type")
    if not (choice and result.name in choice.vendors):  # a vendor's operator has no other kernel
        found += on_gpu if reaches_core(result) else [*on_gpu, "cpu"]
    if result.state == "wrong" and not reaches_core(result):
        found.append("refuse")
    return found


@dataclass
class Trials:
    """How each kernel first failed, and the remedies that are left for it. The first is in force."""

    # On the device `cpu`, FP64 is the gate's reference and must keep its stock kernels.
    spared_types: Collection[str] = ()
    failures: dict[Kernel, OperatorResult] = field(default_factory=dict)
    _left: dict[Kernel, list[Remedy]] = field(default_factory=dict)

    def remedy(self, result: OperatorResult) -> Remedy | None:
        return next(iter(self._left.get(kernel_of(result), ())), None)

    def is_exhausted(self, result: OperatorResult) -> bool:
        return self._left.get(kernel_of(result)) == []

    def advance(self, failed: Iterable[OperatorResult]) -> None:
        """Moves the kernel of each of these results on to its next remedy."""
        worst_last = sorted(failed, key=lambda result: result.state == "wrong")
        for kernel, result in {kernel_of(result): result for result in worst_last}.items():
            if self._left.get(kernel):
                del self._left[kernel][0]
            else:
                self.failures[kernel], self._left[kernel] = result, candidates(result)

    def reroutes(self, results: Iterable[OperatorResult]) -> tuple[Reroute, ...]:
        """The remedies in force. A kernel that is wrong is not trusted in a type that was never compared."""
        judged = {kernel_of(result) for result in results if result.state != "untested"}
        types: dict[tuple[str, Remedy], set[str]] = defaultdict(set)
        for (family, dtype), failure in self.failures.items():
            if remedy := self.remedy(failure):
                suspects = _suspect_types(dtype, remedy) if failure.state == "wrong" else ()
                unseen = {one for one in suspects if (family, one) not in judged} - {*self.spared_types}
                types[siblings.base_name(failure.name), remedy] |= {dtype, *unseen}
        return tuple(
            Reroute(operator=name, remedy=remedy, dtypes=tuple(sorted(types[name, remedy])), origin="gate")
            for name, remedy in sorted(types)
        )


def _suspect_types(wrong: str, remedy: Remedy) -> tuple[str, ...]:
    kind = next((kind for kind in _KINDS if wrong in kind), (wrong,))
    if remedy != "wider-type":
        return kind
    # The wider type has just been found right.
    as_narrow = _HALVES if wrong in _HALVES else kind[: kind.index(wrong) + 1]
    return tuple(dtype for dtype in as_narrow if dtype in _WIDENABLE)
