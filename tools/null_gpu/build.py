"""Compiles the null GPU for one HIP runtime, into a folder that needs only Python to be used.

    python -m tools.null_gpu.build /usr/lib/x86_64-linux-gnu/libamdhip64.so OUT

It needs g++ and that runtime's headers. The symbols, their versions and the SONAME come from the library.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from relbot.model.checks import GPU_CHECKS
from relbot.verify.prober import copy_probe

HERE = Path(__file__).parent
SOURCES = ("code_objects.cpp", "device.cpp", "kernels.cpp")
NOTHING_TO_DO = re.compile(
    r"__hip(Register\w+|UnregisterFatBinary)|hipInit|hipSetDevice|hipGetStreamDeviceId|hipModuleUnload"
    r"|hip(Device|Stream|Event)(Synchronize|Query|Destroy|Record|WaitEvent)|hipFuncSet\w+"
    r"|hipThreadExchangeStreamCaptureMode|hipDeviceGetDefaultMemPool|hipMemPoolTrimTo"
)


def build(real: Path, out: Path, include: Path | None = None) -> None:
    soname = re.search(r"SONAME +(\S+)", output("objdump", "-p", real))[1]
    versions = exported_functions(real)
    flags = [
        "-std=c++20",
        "-fPIC",
        "-Wno-unused-result",
        "-D__HIP_PLATFORM_AMD__",
        f"-I{HERE}",
        *([f"-I{include}"] if include else []),
    ]
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        own, stubs, script = (Path(name, file) for file in ("own.o", "stubs.cpp", "versions"))
        output("g++", *flags, "-r", "-o", own, *(HERE / source for source in SOURCES))
        written = set(output("nm", "--defined-only", "--format=just-symbols", own).split())
        stubs.write_text('#include "stubs.h"\n' + "".join(map(stub, sorted(versions.keys() - written))))
        script.write_text(version_script(versions))
        hiprtc = f'-DHIPRTC="{soname.replace("amdhip64", "hiprtc")}"'
        linking = ["-shared", f"-Wl,-soname,{soname}", f"-Wl,--version-script,{script}"]
        output("g++", *flags, "-O2", hiprtc, *linking, "-o", out / "null_gpu.so", stubs, own)
    copy_probe(out)
    for script in ("run.py", "gate.py", "gate_worker.py"):
        shutil.copyfile(HERE / script, out / script)
    (out / "checks.json").write_text(json.dumps([check.id for check in GPU_CHECKS]))


def exported_functions(library: Path) -> dict[str, str]:
    """Maps each function to its symbol version."""
    listed = output("nm", "--dynamic", "--defined-only", library)
    return dict(re.findall(r" T (\w+)@@(\S+)", listed))


def stub(name: str) -> str:
    if name.startswith("hiprtc"):
        return f"COMPILES({name})\n"
    return f"{'SUCCEEDS' if NOTHING_TO_DO.fullmatch(name) else 'UNIMPLEMENTED'}({name})\n"


def version_script(versions: dict[str, str]) -> str:
    nodes = dict.fromkeys(versions.values(), "")
    for name, version in versions.items():
        nodes[version] += f" {name};"
    return "".join(f"{version} {{ global:{names} }};\n" for version, names in nodes.items())


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path, help="the real libamdhip64.so")
    parser.add_argument("out", type=Path, help="the folder to fill")
    parser.add_argument("--include", type=Path, help="ROCm's include folder, unless it is /usr/include")
    arguments = parser.parse_args()
    build(arguments.library, arguments.out, arguments.include)
