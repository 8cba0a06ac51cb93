"""files/_rocm_init.py, against a stand-in for the SDK's `rocm_sdk` module."""

import runpy
import sys
from types import SimpleNamespace

import pytest

from relbot.datafiles import DataFiles


def initialize(monkeypatch, **missing):
    loaded = []

    def initialize_process(*, preload_shortnames):
        for name in preload_shortnames:
            if name in missing:
                raise missing[name](name)
            loaded.append(name)

    monkeypatch.setitem(sys.modules, "rocm_sdk", SimpleNamespace(initialize_process=initialize_process))
    runpy.run_path(str(DataFiles().find("files", "_rocm_init.py")))["initialize"]()
    return loaded


def test_libraries_that_only_some_sdks_have_may_be_absent(monkeypatch):
    loaded = initialize(monkeypatch, amd_smi=ModuleNotFoundError, roctx64=FileNotFoundError)
    assert {"amdhip64", "miopen", "hipblaslt", "rccl", "rocm-openblas"} <= set(loaded)


def test_a_broken_sdk_is_not_hidden(monkeypatch):
    with pytest.raises(FileNotFoundError, match="amdhip64"):
        initialize(monkeypatch, amdhip64=FileNotFoundError)
