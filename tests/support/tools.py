"""Outside programs that tests use."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("RELBOT_TEST_TOOLS", ROOT / ".tools"), "bin")  # what .ci/run installs

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="this is about Linux")


def find_tool(name):
    # .tools comes last: conda's folder also holds its own git and perl.
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], str(TOOLS)]
    return shutil.which(name, path=os.pathsep.join(folders))


def need_tool(name):
    """The tool's path. Without it a test fails in CI, and is skipped elsewhere."""
    return find_tool(name) or missing(f"{name} is not installed")


def need_links():
    """Skips the test without symbolic links. Windows lets few users make one, and Wine only says it did."""
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        Path(folder, "link").symlink_to("target")
        if Path(folder, "link").is_symlink():
            return
    missing("symbolic links cannot be made here")


def missing(reason):
    if os.environ.get("RELBOT_TEST_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
