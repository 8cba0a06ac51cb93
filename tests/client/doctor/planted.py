"""Plants faults in real CPU kernels. The tests install this as `sitecustomize`; PLANTED names the faults."""

import os
import sys
import warnings
from importlib.machinery import PathFinder

libraries = []


def plant(name, spoil):
    """Has `spoil` change the first result of an operator, unless that is in double precision."""
    import torch

    stock = torch.library.get_kernel(f"aten::{name}", "CPU")

    def kernel(keys, *args, **kwargs):
        results = stock.call_boxed(keys, *args, **kwargs)
        first = results[0] if isinstance(results, (tuple, list)) else results
        first = args[0][0] if first is None else first
        if first.dtype != torch.float64:
            spoil(first)
        return results

    libraries.append(torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        libraries[-1].impl(name, kernel, "CPU", with_keyset=True)
    return libraries[-1]


def offset(result):
    result[(0,) * result.dim()] += 1 + result.abs().max().item() // 2


def nan_if_large(result):
    result.masked_fill_(result > 100, float("nan"))


def abort(result):
    os.abort()


def plant_all():
    for fault in os.environ["PLANTED"].split():
        name, _, spoil = fault.partition(":")
        plant(name, globals()[spoil or "offset"])


class _Finder:
    """Plants them when torch is imported, since a program may set variables before that."""

    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        spec = PathFinder.find_spec(name)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), plant_all())
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
