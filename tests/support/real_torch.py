"""A real torch that computes on the CPU, in the Python that RELBOT_TEST_TORCH_PYTHON names."""

import os
from pathlib import Path

from tests.support.tools import missing


def torch_python():
    """That Python, which also has NumPy, expecttest and packaging. Without it a test fails in CI."""
    return Path(os.environ.get("RELBOT_TEST_TORCH_PYTHON") or missing("RELBOT_TEST_TORCH_PYTHON is not set"))
