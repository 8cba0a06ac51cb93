import re

from relbot.datafiles import DataFiles
from relbot.recipes.registry import Recipes
from tests.recipes.compiler import compile_for

# What HIP 5.2, the oldest compiler that the tests meet, must know.
SINCE_2022 = {"gfx803", "gfx900", "gfx906", "gfx90c", "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1036"}


def test_a_real_compiler_accepts_each_architecture_that_it_knows(resolve, write):
    source = write("empty.hip", "__attribute__((global)) void kernel(int *out) { *out = 1; }")
    accepted = set()
    for gpu in Recipes(DataFiles()).gpus():
        arch = resolve(gpu.arch).projects["torch"].env["PYTORCH_ROCM_ARCH"]
        result = compile_for(arch, source, "-nogpuinc", "-S")
        if result.returncode:
            assert re.search("invalid target ID|cannot find ROCm device library for", result.stderr)
        else:
            assert f"amdhsa--{arch}" in source.with_name(f"{arch}.o").read_text(errors="replace")
            accepted.add(arch)
    assert accepted >= SINCE_2022
