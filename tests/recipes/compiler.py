import os
import subprocess

from tests.support.tools import need_tool


def compile_for(arch, source, *options):
    """The finished hipcc. The GPU's code is left beside the source, as `<arch>.o`."""
    command = [need_tool("hipcc"), "-std=c++17", f"--offload-arch={arch}", "--cuda-device-only", "-c"]
    command += [*options, source, "-o", source.with_name(f"{arch}.o")]
    return subprocess.run(command, env=os.environ | {"HIP_PLATFORM": "amd"}, capture_output=True, text=True)
