"""Runs the operator gate's cases on the null GPU, and notes which kernels each operator looked for.

gate.py starts it, in the Python that has torch.
"""

import ctypes
import json
import os
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import torch
from relbot_probe import cases
from relbot_probe.calls import map_values
from relbot_probe.recorder import Recorder, kernel_of
from run import summarise

JOURNAL = Path(os.environ["NULL_GPU_JOURNAL"]).open()  # noqa: SIM115
PROCESS = ctypes.CDLL(None)


class KernelRecorder(Recorder):
    """Compares nothing. A call that raises is given zeros, like any other, so that its case goes on."""

    def handle(self, call):
        if kernel_of(call) in self.avoid:
            return self.zeros_for(call, RuntimeError(f"{call.name} crashes"))
        JOURNAL.seek(0, os.SEEK_END)
        try:
            returned = self.run(call)
        except Exception as problem:
            self.note_kernels(call, f"{type(problem).__name__}: {problem}".strip().splitlines()[0])
            return self.zeros_for(call, problem)
        self.note_kernels(call, "")
        return returned

    def note_kernels(self, call, error):
        report = summarise(JOURNAL.read(), "", "")
        empty = {"launches": 0, "returned": False, "misses": [], "silent": [], "error": "", "places": []}
        result = self.results.setdefault(kernel_of(call), empty)
        result["launches"] += report["launches"]
        result["places"] = sorted({*result["places"], *report["kernels"]})
        result["returned"] |= not error
        result["misses"] += [miss for miss in report["misses"] if miss not in result["misses"]]
        if report["misses"] and not error:
            result["silent"] = sorted({*result["silent"], call.overload})
        if report["unimplemented"]:
            result["unimplemented"] = report["unimplemented"]
        result["error"] = result["error"] or error
        if report["misses"] and hasattr(PROCESS, "hipGetLastError"):
            PROCESS.hipGetLastError()  # or the next operator would raise this one's error

    def zeros_for(self, call, problem):
        def place(value):
            if not isinstance(value, torch.Tensor):
                return value
            return torch.zeros(value.shape, dtype=value.dtype).to(self.device)

        if len(call.written) == len(call.operator._schema.returns) == 1:
            return call.written[0]
        with suppress(Exception):
            return map_values(place, call.copied_to("meta").run())
        raise problem


def list_cases(device, patterns, folder):
    listed = cases.names(device)
    names = [name for name in listed["cases"] if any(fnmatch(f"{name}/", f"{one}/*") for one in patterns)]
    Path(folder, "cases.json").write_text(json.dumps(names))
    Path(folder, "missing.json").write_text(json.dumps(listed["missing"]))


if __name__ == "__main__":
    options = json.loads(sys.argv[1])
    if "patterns" in options:
        list_cases(**options)
    else:
        torch.backends.cudnn.enabled = options.pop("miopen")
        cases.run(**options, recorder_type=KernelRecorder)
    os._exit(0)
