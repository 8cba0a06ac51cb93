"""Outside programs that tests use."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def find_tool(name):
    # .tools comes last: conda's folder also holds its own git and perl.
    tools = Path(os.environ.get("RELBOT_TEST_TOOLS", ROOT / ".tools"))
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], str(tools / "bin")]
    return shutil.which(name, path=os.pathsep.join(folders))


def need_tool(name):
    """The tool's path. Without it a test is skipped on a desk, and fails in CI."""
    return find_tool(name) or missing(f"{name} is not installed")


def missing(reason):
    if os.environ.get("RELBOT_TEST_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
