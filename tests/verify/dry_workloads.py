"""Runs the gate's workloads with next to no arithmetic, and prints the largest input of each operator.

It runs in a Python with a real torch. At their real sizes the workloads would take minutes on a CPU.
"""

import json
import sys

import torch
from relbot_probe import cases, inputs
from relbot_probe.calls import map_values
from relbot_probe.comparer import Comparer

SMALL = 100_000


class DryRun(Comparer):
    def handle(self, call):
        size = max((tensor.numel() for tensor in call.tensors), default=0)
        self.report(call.name, size)
        if call.name.startswith("_amp"):
            return None if "foreach" in call.name else call.args[0]
        if size < SMALL:
            return call.run()
        if call.written and call.name.endswith("_"):
            return call.args[0] if call.operator._schema.returns else None
        return map_values(blank, call.copied_to("meta").run())


def blank(value):
    """Large tensors are never read, and small ones must be fit for any operator."""
    if not torch.is_tensor(value):
        return value
    result = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype)
    return result.fill_(1) if value.numel() < SMALL else result


def sizes_in(case):
    sizes = {}
    with DryRun("cpu", lambda name, size: sizes.update({name: max(size, sizes.get(name, 0))})):
        case.run(inputs.Inputs("cpu", getattr(torch, case.dtype)))
    return sizes


inputs._spread = lambda values, shape: blank(values.new_empty(shape, device="meta"))
found = {name: case for group in sys.argv[1:] for name, case in cases._cases_of(group, "cpu").items()}
print(json.dumps({name: sizes_in(case) for name, case in found.items()}))
