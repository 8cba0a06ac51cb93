"""Reduces results that may rightly differ, such as the order of ties, to a form in which they may not.

Each function takes the call's arguments by name and its results, and is applied to the device's results
and to the reference alike. Floating-point tensors are in double precision.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

Given = dict[str, Any]
Results = list[Any]


def _at(values: Any, dim: int, indices: Any) -> Any:
    """The values that `indices` point to. It raises if one is out of range."""
    values = torch.atleast_1d(values).double()
    if indices.dim() < values.dim():
        indices = indices.unsqueeze(dim)
    return values.gather(dim, indices)


def _repeats(indices: Any, dim: int) -> Any:
    """How many indices occur more than once along `dim`."""
    ordered = torch.atleast_1d(indices).double().sort(dim).values
    return (ordered.diff(dim=dim) == 0).double().sum()


def _selection(given: Given, results: Results) -> Results:
    if len(results) != 2 or given.get("dim") is None or not given["self"].numel():
        return results
    values, indices = results
    return [values, _at(given["self"], given["dim"], indices)]


def _mode(given: Given, results: Results) -> Results:
    """Any of the most frequent values will do."""
    if not given["self"].numel():
        return results
    chosen = _at(given["self"], given["dim"], results[1])
    frequency = (torch.atleast_1d(given["self"]).double() == chosen).double().sum(given["dim"])
    return [frequency, chosen.flatten() - results[0].double().flatten()]


def _place_of_extreme(given: Given, results: Results) -> Results:
    if given["dim"] is None:
        return [_at(given["self"].flatten(), 0, results[0].flatten())]
    return [_at(given["self"], given["dim"], results[0])]


def _sort(given: Given, results: Results) -> Results:
    if given.get("stable"):
        return results
    return [*_selection(given, results), _repeats(results[1], given["dim"])]


def _topk(given: Given, results: Results) -> Results:
    selected = _selection(given, results)
    if not given["sorted"]:
        selected = [values.double().sort(given["dim"]).values for values in selected]
    return [*selected, _repeats(results[1], given["dim"])]


def _pooled(dimensions: int) -> Callable[[Given, Results], Results]:
    def values_at_indices(given: Given, results: Results) -> Results:
        values, indices = results
        return [values, given["self"].flatten(-dimensions).gather(-1, indices.flatten(-dimensions))]

    return values_at_indices


def _unique(given: Given, results: Results) -> Results:
    """The results that were not asked for hold anything."""
    values, inverse, *counts = results
    kept = [values, inverse if given.get("return_inverse") else None]
    return kept + counts if given.get("return_counts") else kept


def _qr(given: Given, results: Results) -> Results:
    q, r = results
    if given["mode"] == "r":
        return [r.mH @ r]
    return [q @ r, q.mH @ q, r.tril(-1)]


def _svd(given: Given, results: Results) -> Results:
    u, values, vh = results
    if not given["compute_uv"]:
        return [values]
    rank = values.shape[-1]
    return [values, u[..., :rank] * values.unsqueeze(-2) @ vh[..., :rank, :], u.mH @ u, vh @ vh.mH]


def _eigh(given: Given, results: Results) -> Results:
    values, vectors = results
    if not given["compute_v"]:
        return [values]
    return [values, vectors * values.unsqueeze(-2) @ vectors.mH, vectors.mH @ vectors]


def _eigenvalues(given: Given, results: Results) -> Results:
    return [torch.cat([results[0].real.sort().values, results[0].imag.sort().values], -1)]


def _eig(given: Given, results: Results) -> Results:
    values, vectors = results
    residual = given["self"].to(vectors.dtype) @ vectors - vectors * values.unsqueeze(-2)
    return [*_eigenvalues(given, results), residual.abs() + given["self"].abs(), vectors.norm(dim=-2)]


def _lu(given: Given, results: Results) -> Results:
    permutation, lower, upper = results
    return [permutation @ lower @ upper if permutation.numel() else lower @ upper]


def _lu_factor(given: Given, results: Results) -> Results:
    return _lu(given, list(torch.lu_unpack(results[0], results[1])))


def _first(count: int) -> Callable[[Given, Results], Results]:
    """For an operator whose later results are factors or buffers that only its own gradient reads."""
    return lambda given, results: results[:count]


def _batch_norm(given: Given, results: Results) -> Results:
    """Out of training, the saved statistics are empty on the CPU and filled on a GPU."""
    return results if given.get("training") else results[:1]


def _vendor_batch_norm(given: Given, results: Results) -> Results:
    return [results[0], *results[-2:]] if given["running_mean"] is not None else results[:1]


def _loss(given: Given, results: Results) -> Results:
    """The total weight is defined only for a mean."""
    return results if given["reduction"] == 1 else results[:1]


def _cast(given: Given, results: Results) -> Results:
    """A float that an integer type cannot hold becomes whatever the processor makes of it."""
    source, target = given["src" if "src" in given else "self"], results[0]
    if not source.is_floating_point() or target.is_floating_point() or target.is_complex():
        return results
    if target.dtype == torch.bool:
        return results
    limits = torch.iinfo(target.dtype)
    return [target.where((source.double() >= limits.min) & (source.double() < limits.max), 0)]


def _dropout(given: Given, results: Results) -> Results:
    """The mask is random, but the values must follow it."""
    values, mask = results
    if given["train"] is False or given["p"] == 1:
        return [values]
    return [values + given["input"] * (1 - mask.double()) / (1 - given["p"])]


INVARIANTS: dict[str, Callable[[Given, Results], Results]] = {
    **dict.fromkeys(("max", "min", "median", "nanmedian", "kthvalue"), _selection),
    "mode": _mode,
    **dict.fromkeys(("cummax", "cummin"), _selection),
    **dict.fromkeys(("argmax", "argmin"), _place_of_extreme),
    "sort": _sort,
    "topk": _topk,
    **dict.fromkeys(("max_pool2d_with_indices", "adaptive_max_pool2d"), _pooled(2)),
    **dict.fromkeys(("max_pool3d_with_indices", "adaptive_max_pool3d"), _pooled(3)),
    **dict.fromkeys(("_unique", "_unique2", "unique_dim", "unique_consecutive"), _unique),
    "linalg_qr": _qr,
    "_linalg_svd": _svd,
    "_linalg_eigh": _eigh,
    "linalg_eig": _eig,
    **dict.fromkeys(("linalg_eigvals", "_linalg_eigvals"), _eigenvalues),
    "linalg_lu": _lu,
    "linalg_lu_factor_ex": _lu_factor,
    **dict.fromkeys(("_linalg_det", "_linalg_solve_ex", "linalg_lstsq"), _first(1)),
    **dict.fromkeys(("log_sigmoid_forward", "_ctc_loss", "multilabel_margin_loss_forward"), _first(1)),
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _first(1)),
    **dict.fromkeys(("_batch_norm_no_update", "_native_batch_norm_legit_no_training"), _first(1)),
    "_linalg_slogdet": _first(2),
    "_batch_norm_with_update": _first(3),
    **dict.fromkeys(("native_batch_norm", "_native_batch_norm_legit"), _batch_norm),
    **dict.fromkeys(("cudnn_batch_norm", "miopen_batch_norm"), _vendor_batch_norm),
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward"), _loss),
    **dict.fromkeys(("_to_copy", "copy_"), _cast),
    "native_dropout": _dropout,
}
# These only choose among their inputs, move them or compare them, so no rounding excuses a difference.
EXACT = frozenset(
    """
    max min median nanmedian mode kthvalue argmax argmin sort topk amax amin aminmax maximum minimum cummax
    cummin cat stack clone index index_select gather take embedding masked_select flip roll repeat tril triu
    where neg relu sign floor ceil trunc eq ne lt le gt ge isin nonzero max_pool2d_with_indices
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d replication_pad3d
    """.split()  # noqa: SIM905
)
