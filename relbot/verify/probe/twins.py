"""The CPU's stand-ins for operators that only a GPU has, or whose CPU kernel does not serve as a reference.

A twin takes the call and returns its results in the operator's order. It returns None for a result whose
form is the kernel's own business, such as a workspace, and may leave such results off the end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.nn import functional

from . import CannotTest
from .calls import Call

aten = torch.ops.aten

_MAX_UNFOLDED = 1 << 23  # the elements that a convolution may unfold at once


def _gradients(function: Callable[..., Any], inputs: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
    """The gradients of `inputs`, given those of the function's results. None gives None."""

    def differentiate() -> list[Any]:
        leaves = [None if value is None else value.clone().requires_grad_() for value in inputs]
        results = function(*leaves)
        total = sum((results[at] * weight).sum() for at, weight in enumerate(weights) if weight is not None)
        present = [leaf for leaf in leaves if leaf is not None]
        found = iter(torch.autograd.grad(total, present, allow_unused=True))
        return [None if leaf is None else next(found) for leaf in leaves]

    # Autograd is switched off inside an operator, but only for its thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(differentiate).result()


def _convolution(call: Call) -> Any:
    """Convolves in bands. In double precision the CPU unfolds the whole input, which can take 5 GB."""
    given = call.named
    image, weight = given["input"], given["weight"]
    unfolded = image.numel() * math.prod(weight.shape[2:])
    if given["transposed"] or unfolded <= _MAX_UNFOLDED or len(given["padding"]) != image.dim() - 2:
        return call.run()
    stride, (padding, *other_padding) = given["stride"][0], given["padding"]
    reach = given["dilation"][0] * (weight.shape[2] - 1) + 1
    padded = functional.pad(image, [0, 0] * (image.dim() - 3) + [padding, padding])
    rows = (padded.shape[2] - reach) // stride + 1
    step = max(1, rows * _MAX_UNFOLDED // unfolded)
    bands = []
    for first in range(0, rows, step):
        band = padded.narrow(2, first * stride, (min(step, rows - first) - 1) * stride + reach)
        bands.append(call.with_arguments(input=band, padding=[0, *other_padding]).run())
    return torch.cat(bands, 2)


def _attend(given: dict[str, Any], query: Any, key: Any, value: Any, bias: Any) -> Any:
    scale = query.shape[-1] ** -0.5 if given["scale"] is None else given["scale"]
    scores = query @ key.mT * scale
    if bias is not None:
        scores = scores.masked_fill(~bias, -math.inf) if bias.dtype == torch.bool else scores + bias
    if given["is_causal"]:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    hidden = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(hidden, 0).softmax(-1).masked_fill(hidden, 0) @ value


def _attention_by_head(given: dict[str, Any], query: Any, key: Any, value: Any, bias: Any) -> list[Any]:
    """One head at a time, since the scores of all can take gigabytes."""
    if given["dropout_p"]:
        raise CannotTest("its dropout is random")
    heads = query.shape[1]
    if bias is not None:
        bias = bias.expand(*query.shape[:3], key.shape[2])
    results = []
    for head in range(heads):
        shared = head * key.shape[1] // heads
        own_bias = None if bias is None else bias[:, head]
        results.append(_attend(given, query[:, head], key[:, shared], value[:, shared], own_bias))
    return [torch.stack(results, 1)]


def _attention_inputs(call: Call) -> list[Any]:
    given = call.named
    query, key = given["query"], given["key"]
    if query.dim() != 4:
        raise CannotTest("its sequences are packed")
    if given["is_causal"] and query.shape[2] != key.shape[2] and "cpu" not in call.name:
        raise CannotTest("kernels align a causal mask that is not square in different ways")
    return [query, key, given["value"], given.get("attn_bias", given.get("attn_mask"))]


def _attention(call: Call) -> list[Any]:
    return _attention_by_head(call.named, *_attention_inputs(call))


def _attention_backward(call: Call) -> list[Any]:
    given = call.named
    *inputs, bias = _attention_inputs(call)
    if given.get("grad_input_mask", [False])[-1]:
        return _gradients(lambda *four: _attention_by_head(given, *four), [*inputs, bias], [call.args[0]])
    return _gradients(lambda q, k, v: _attention_by_head(given, q, k, v, bias), inputs, [call.args[0]])


def _batch_norm(call: Call) -> Any:
    """The vendors' kernels take the arguments of torch's own, in the same order."""
    results = aten.native_batch_norm(*call.args[:8])
    return results if call.named["training"] else results[:1]


def _batch_norm_backward(call: Call) -> Any:
    """The statistics are worked out again, since each vendor saves them in its own form."""
    given = call.named
    image, weight, epsilon = given["input"], given["weight"], given["epsilon"]
    _, mean, inverse = aten.native_batch_norm(image, weight, None, None, None, True, 0.0, epsilon)
    return aten.native_batch_norm_backward(
        given["grad_output"], image, weight, None, None, mean, inverse, True, epsilon, [True, True, True]
    )


def _normalise_by_rms(values: Any, weight: Any, dimensions: int, epsilon: Any) -> list[Any]:
    inverse = (values.square().mean(list(range(-dimensions, 0)), keepdim=True) + epsilon).rsqrt()
    return [values * inverse if weight is None else values * inverse * weight]


def _rms_norm(call: Call) -> list[Any]:
    values, shape, weight, epsilon = call.named.values()
    return _normalise_by_rms(values, weight, len(shape), epsilon or 0.0)


def _rms_norm_backward(call: Call) -> list[Any]:
    gradient, values, shape, inverse, weight, _ = call.named.values()
    inner = list(range(-len(shape), 0))
    inverse = inverse.reshape(*values.shape[: -len(shape)], *(1 for _ in shape))
    normalised = values * inverse
    weighted = gradient if weight is None else gradient * weight
    of_values = (weighted - normalised * (weighted * normalised).mean(inner, keepdim=True)) * inverse
    return [of_values, (gradient * normalised).reshape(-1, *shape).sum(0)]


def _recur(given: dict[str, Any], steps: Any, hidden: Any, cell: Any, *weights: Any) -> Any:
    if given["batch_sizes"] or (given["dropout"] and given["train"]):
        raise CannotTest("its sequences are packed, or its dropout is random")
    network = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)[given["mode"]]
    state = hidden if cell is None else (hidden, cell)
    has_biases = given["weight_stride0"] >= 4
    options = (given["num_layers"], 0.0, False, given["bidirectional"], given["batch_first"])
    return network(steps, state, weights, has_biases, *options)


def _rnn(call: Call) -> Any:
    given = call.named
    return _recur(given, given["input"], given["hx"], given["cx"], *given["weight"])


def _rnn_backward(call: Call) -> list[Any]:
    given = call.named
    inputs = [given["input"], given["hx"], given["cx"], *given["weight"]]
    weights = [given["grad_output"], given["grad_hy"], None if given["cx"] is None else given["grad_cy"]]
    return _gradients(lambda *leaves: _recur(given, *leaves), inputs, weights)


def _lstm_layer(given: dict[str, Any], steps: Any, hidden: Any, cell: Any, *weights: Any) -> list[Any]:
    """One layer and direction of oneDNN's LSTM, which has no double precision."""
    order = [0] if given["reverse"] else []
    used = weights if given["has_biases"] else weights[:2]
    state = (hidden.reshape(1, -1, hidden.shape[-1]), cell.reshape(1, -1, cell.shape[-1]))
    output, *last = torch.lstm(
        steps.flip(order), state, used, given["has_biases"], 1, 0.0, False, False, False
    )
    return [output.flip(order), *(part.reshape(hidden.shape) for part in last)]


def _onednn_lstm(call: Call) -> list[Any]:
    return _lstm_layer(call.named, call.args[0], *call.args[5:7], *call.args[1:5])


def _onednn_lstm_backward(call: Call) -> list[Any]:
    given, inputs = call.named, [call.args[0], *call.args[5:7], *call.args[1:5]]
    weights = [given["grad_output"], given["grad_hy"], given["grad_cy"]]
    steps, hidden, cell, *others = _gradients(lambda *leaves: _lstm_layer(given, *leaves), inputs, weights)
    return [steps, *others, hidden, cell]


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm_cell(call: Call) -> list[Any]:
    of_input, of_hidden, cell, input_bias, hidden_bias = call.named.values()
    admit, forget, new, emit = (_biased(of_input, input_bias) + _biased(of_hidden, hidden_bias)).chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * new.tanh()
    return [emit.sigmoid() * cell.tanh(), cell]


def _lstm_cell_backward(call: Call) -> list[Any]:
    of_hidden, of_cell, before, after, gates, _ = call.named.values()
    admit, forget, new, emit = gates.chunk(4, 1)
    of_hidden = torch.zeros_like(after) if of_hidden is None else of_hidden
    total = _biased(of_hidden * emit * (1 - after.tanh().square()), of_cell)
    parts = [
        total * new * admit * (1 - admit),
        total * before * forget * (1 - forget),
        total * admit * (1 - new.square()),
        of_hidden * after.tanh() * emit * (1 - emit),
    ]
    of_gates = torch.cat(parts, 1)
    return [of_gates, total * forget, of_gates.sum(0)]


def _gru_cell(call: Call) -> list[Any]:
    of_input, of_hidden, hidden, input_bias, hidden_bias = call.named.values()
    input_reset, input_keep, input_new = _biased(of_input, input_bias).chunk(3, 1)
    hidden_reset, hidden_keep, hidden_new = _biased(of_hidden, hidden_bias).chunk(3, 1)
    new = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
    return [new + (input_keep + hidden_keep).sigmoid() * (hidden - new)]


def _gru_cell_backward(call: Call) -> list[Any]:
    gradient, workspace, _ = call.named.values()
    reset, keep, new, hidden, hidden_new = workspace.chunk(5, 1)
    of_keep = gradient * (hidden - new) * keep * (1 - keep)
    of_new = gradient * (1 - keep) * (1 - new.square())
    of_reset = of_new * hidden_new * reset * (1 - reset)
    of_input = torch.cat([of_reset, of_keep, of_new], 1)
    of_hidden = torch.cat([of_reset, of_keep, of_new * reset], 1)
    return [of_input, of_hidden, gradient * keep, of_input.sum(0), of_hidden.sum(0)]


def _unscale(call: Call) -> None:
    gradients, found_infinity, inverse_scale = call.args
    for gradient in gradients:
        if not gradient.isfinite().all():
            found_infinity.fill_(1)
        gradient.mul_(inverse_scale.item())


def _update_scale(call: Call) -> Any:
    scale, good_steps, found_infinity, growth, backoff, interval = call.args
    steps = 0 if found_infinity.item() else good_steps.item() + 1
    good_steps.fill_(steps % interval)
    if steps == 0:
        return scale.mul_(backoff)
    return scale.mul_(growth) if steps == interval else scale


def _log_sigmoid_backward(call: Call) -> Any:
    """The CPU's kernel reads a buffer that a GPU leaves empty."""
    return call.args[0] * (-call.args[1]).sigmoid()


def _integer_product(call: Call) -> Any:
    return call.args[0].double() @ call.args[1].double()


TWINS: dict[str, Callable[[Call], Any]] = {
    "convolution": _convolution,
    "_scaled_dot_product_flash_attention": _attention,
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "_scaled_dot_product_efficient_attention": _attention,
    "_scaled_dot_product_cudnn_attention": _attention,
    "_scaled_dot_product_flash_attention_backward": _attention_backward,
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention_backward,
    "_scaled_dot_product_efficient_attention_backward": _attention_backward,
    "_scaled_dot_product_cudnn_attention_backward": _attention_backward,
    "cudnn_batch_norm": _batch_norm,
    "miopen_batch_norm": _batch_norm,
    "cudnn_batch_norm_backward": _batch_norm_backward,
    "miopen_batch_norm_backward": _batch_norm_backward,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
    "_cudnn_rnn": _rnn,
    "miopen_rnn": _rnn,
    "_cudnn_rnn_backward": _rnn_backward,
    "miopen_rnn_backward": _rnn_backward,
    "mkldnn_rnn_layer": _onednn_lstm,
    "mkldnn_rnn_layer_backward": _onednn_lstm_backward,
    "_thnn_fused_lstm_cell": _lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_cell_backward,
    "_thnn_fused_gru_cell": _gru_cell,
    "_thnn_fused_gru_cell_backward": _gru_cell_backward,
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
    "log_sigmoid_backward": _log_sigmoid_backward,
    "_int_mm": _integer_product,
}
