"""The kernels wheel, unpacked into a real virtual environment."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from relbot.model.names import BuildKey
from relbot.model.plan import Plan, ProjectPlan
from relbot.rocm import kernel_wheel, kernels
from tests.support.machines import kernel_set, write_files

TORCH = ProjectPlan(name="torch", upstream_version="2.10.0", version="2.10.0+label", fingerprint="0" * 8)
KEY = BuildKey(torch="2.10.0", rocm="7.2", archs=("gfx1010",), python="3.12")
PLAN = Plan(key=KEY, revision=1, fingerprint="0" * 8, projects=(TORCH,))
OURS, SYSTEMS = kernel_set("gfx1010", "archive"), kernel_set("gfx1030", "system")


def make(folder, files=OURS):
    write_files(folder / "kernels/gfx1010", files)
    return kernel_wheel.create(PLAN, folder / "kernels", folder, {})


@pytest.fixture
def prefix(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    with zipfile.ZipFile(make(tmp_path)) as wheel:
        wheel.extractall(tmp_path / f"venv/lib/python3.{sys.version_info.minor}/site-packages")
    write_files(tmp_path / "rocm/lib/rocblas/library", SYSTEMS)
    return tmp_path / "venv"


def chosen_folder(prefix, **variables):
    env = {"HOME": str(prefix.parent / "home"), "ROCM_PATH": str(prefix.parent / "rocm"), **variables}
    command = [prefix / "bin/python", "-c", f"import os; print(os.environ[{kernels.VARIABLE!r}])"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert not result.stderr
    return Path(result.stdout.strip())


def loaded(folder, gpu):
    return {path.name: path.read_bytes() for path in kernels.kernel_files(folder, gpu)}


def test_each_gpu_gets_the_files_of_one_build_wherever_the_environment_is(prefix):
    for place in (prefix, prefix.with_name("moved elsewhere")):
        folder = chosen_folder(prefix.rename(place))
        assert (loaded(folder, "gfx1010"), loaded(folder, "gfx1030")) == (OURS, SYSTEMS)


def test_a_gpu_that_an_upgrade_of_rocm_brings_is_seen(prefix):
    chosen_folder(prefix)
    library = write_files(prefix.parent / "rocm/lib/rocblas/library/gfx1201", kernel_set("gfx1201")).parent
    os.utime(library, (0, 0))  # the clock may not have moved
    assert loaded(chosen_folder(prefix), "gfx1201") == kernel_set("gfx1201")


def test_the_users_own_value_wins(prefix):
    assert chosen_folder(prefix, ROCBLAS_TENSILE_LIBPATH="/mine") == Path("/mine")
    assert not (prefix.parent / "home").exists()


def test_without_a_cache_the_releases_gpu_still_works(prefix):
    (prefix.parent / "home").touch()
    assert loaded(chosen_folder(prefix), "gfx1010") == OURS


def test_the_version_follows_the_contents(tmp_path):
    first, again = make(tmp_path / "a"), make(tmp_path / "b")
    assert first.name.startswith("relbot_rocblas_kernels-7.2+gfx1010.h")
    assert (first.name, first.read_bytes()) == (again.name, again.read_bytes())
    assert make(tmp_path / "c", kernel_set("gfx1010", "other")).name != first.name
