"""Things that happen upstream, played on relbot.rehearsal.miniature's repositories."""

import os

from relbot.rehearsal import history
from relbot.rehearsal.miniature import create_upstream
from tests.support.tools import missing, need_tool

__all__ = [
    "add_branch",
    "add_release",
    "add_rocm",
    "break_build",
    "create_upstream",
    "hip_rocm",
    "repair_build",
]

COMPILER_ERROR = "the miniature was broken on purpose"
_BREAKAGE = f'#error "{COMPILER_ERROR}"\n'


def add_release(repository, version):
    """Tag the work tree as `2.17.0` or `2.17.0-rc1`, and move its release branch. Returns the commit."""
    return history.release(repository, version)


def add_branch(repository, series):
    """Cut `release/<series>` with no tag, or add a commit to it. Returns the commit."""
    (repository / "version.txt").write_text(f"{series}.0a0\n")
    commit = history.commit(repository, f"Work on {series}")
    history.git(repository, "branch", "--force", f"release/{series}")
    return commit


def add_rocm(repository, version):
    history.git(repository, "tag", f"rocm-{version}")


def break_build(repository):
    """Make the releases and branches added from now on fail to compile, with COMPILER_ERROR."""
    source = _first_source(repository)
    source.write_text(_BREAKAGE + source.read_text())


def repair_build(repository):
    source = _first_source(repository)
    source.write_text(source.read_text().replace(_BREAKAGE, ""))


def _first_source(repository):
    return min(repository.rglob("*.c"))


def hip_rocm():
    """The ROCm series of this machine's hipcc, as a config's `rocm`. Skips the test without one."""
    from relbot.machine.rocm import find_installations

    hipcc = need_tool("hipcc")
    for rocm in find_installations():
        if os.path.realpath(rocm.path / "bin" / "hipcc") == os.path.realpath(hipcc):
            return ".".join(str(rocm.version).split(".")[:2])
    return missing(f"{hipcc} belongs to no ROCm installation")
