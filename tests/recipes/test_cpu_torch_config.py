"""files/TorchConfig-cpu.cmake, in front of a torch whose own config demands CUDA."""

import os
import shutil
import subprocess

import pytest

from tests.support.tools import ROOT, need_tool

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(audio NONE)
find_package(Torch REQUIRED)
message("flags ${TORCH_CXX_FLAGS} in ${TORCH_INSTALL_PREFIX}")
"""
OWN_CONFIG = """
set(TORCH_CXX_FLAGS "-D_GLIBCXX_USE_CXX11_ABI=0")
message(FATAL_ERROR "torch's own config ran")
"""


@pytest.mark.parametrize("cuda", [True, False])
def test_only_a_cuda_torch_has_its_own_config_replaced(tmp_path, cuda):
    torch = tmp_path / "torch"
    for folder in (torch / "share/cmake/Torch", torch / "lib", tmp_path / "first"):
        folder.mkdir(parents=True)
    (torch / "share/cmake/Torch/TorchConfig.cmake").write_text(OWN_CONFIG)
    if cuda:
        (torch / "lib/libtorch_cuda.so").touch()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    shutil.copy(ROOT / "files/TorchConfig-cpu.cmake", tmp_path / "first/TorchConfig.cmake")

    command = [need_tool("cmake"), "-B", "build", f"-DCMAKE_PREFIX_PATH={torch}/share/cmake"]
    env = os.environ | {"Torch_ROOT": str(tmp_path / "first")}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    assert (done.returncode == 0) == cuda
    assert (f"flags -D_GLIBCXX_USE_CXX11_ABI=0 in {torch}" if cuda else "own config ran") in done.stderr
