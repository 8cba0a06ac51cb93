"""Publishes a verified build to the GitHub stand-in, and installs it in the bare root as its notes say.

python -m tools.real_build.deliver DIST

It runs in the chroot. In the bare root it then runs every GPU check on the null GPU, and two controls that
must fail. The notes and a record of all this are left in the folder `records` beside DIST.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from relbot.building.toolchain.discovery import system_name
from relbot.machine.rocm import find_installations
from relbot.model.checks import find_excuse
from relbot.model.manifest import Manifest
from relbot.rocm import gaps
from relbot.rocm.packing import runtime_wheel
from tests.support.github_standin import GitHubStandIn
from tools.null_gpu.build import build as build_null_gpu

HERE = Path(__file__).parent
BARE = Path("/srv/bare")
OTHER_GPU = "gfx1010"
# The loader alone, against the search path that finds the same libraries without it.
TIME_IMPORT = """
import sys, time, types
if sys.argv[1] == "without":
    sys.modules["relbot_rocm_runtime"] = types.SimpleNamespace(load=lambda *names: None)
start = time.process_time()
import torch
print(time.process_time() - start)
"""


def in_bare(*command: str, check: bool = True) -> str:
    """Runs a command as a downloader who has activated the environment."""
    env = os.environ | {"PATH": f"/env/bin:{os.environ['PATH']}"}
    run = subprocess.run(["chroot", BARE, *command], env=env, stdout=subprocess.PIPE, text=True, check=check)
    return run.stdout


def publish_and_install(dist: Path, manifest: Manifest, records: Path) -> dict:
    assert not list(BARE.glob("usr/lib/*/libamdhip64*")) and not list(BARE.glob("usr/lib/*/libjpeg*"))
    shutil.rmtree(BARE / "env", ignore_errors=True)
    in_bare(f"python{manifest.plan.key.python}", "-m", "venv", "/env")
    with GitHubStandIn() as hub:
        subprocess.run(
            [sys.executable, "-m", "relbot", "publish", dist], env=os.environ | hub.env, check=True
        )
        notes = next(release.body for release in hub.releases if release.tag == str(manifest.plan.tag))
        (records / "notes.md").write_text(notes)
        assert "not tested on a gpu" in notes.lower()
        line = re.search(r"```\w*\n(.*?)\n```", notes, re.DOTALL)[1]
        assert "\n" not in line
        printed = in_bare("sh", "-c", f"PIP_NO_CACHE_DIR=1 PIP_PROGRESS_BAR=off {line}")
        print(printed)
    sizes = re.findall(r"(?m)^ *Downloading \S+ \(([\d.]+) (kB|MB)\)", printed)
    downloaded = sum(float(size) / (1000 if unit == "kB" else 1) for size, unit in sizes)
    return {"line": line, "downloaded_mb": round(downloaded)}


def on_null_gpu(gpu: str, *arguments: str) -> dict[str, dict]:
    """Each check's outcome, and the reason where it did not find its kernels."""
    answer = BARE / "tmp/null-gpu.json"
    answer.unlink(missing_ok=True)
    command = ["python", "/null-gpu/run.py", "--gpu", gpu, "--json", "/tmp/null-gpu.json", *arguments]
    print(in_bare(*command, check=False), flush=True)
    return {
        name: {"outcome": report["outcome"], "kernels": sum(report["kernels"].values())}
        | ({"reason": report["reason"][:200]} if report["reason"] else {})
        for name, report in json.loads(answer.read_text())["checks"].items()
    }


def failing(reports: dict[str, dict]) -> set[str]:
    return {name for name, report in reports.items() if report["outcome"] in ("missing", "stopped")}


def check_kernels(gpu: str, manifest: Manifest) -> dict:
    """A check may fail only if the override lists it, and then only for MIOpen's sake."""
    as_installed = on_null_gpu(gpu)
    listed = failing(as_installed)
    assert all(find_excuse(name, manifest.plan.advice.known_failures, (), gpu) for name in listed), listed
    without_miopen = on_null_gpu(gpu, "--no-miopen", *sorted(listed)) if listed else {}
    assert not failing(without_miopen)
    return {"as_installed": as_installed, "without_miopen": without_miopen}


def run_controls(gpu: str) -> dict:
    """Spoils the installed runtime with parts of one that is packed for another GPU."""
    (installed,) = BARE.glob(f"env/lib/*/site-packages/{runtime_wheel.PACKAGE}")
    with tempfile.TemporaryDirectory(dir=BARE / "tmp") as folder:
        selection = runtime_wheel.select(find_installations()[0], [OTHER_GPU], os.environ)
        other = runtime_wheel.pack(selection, system_name(), Path(folder), print)
        (rocblas,) = Path(folder, "lib").glob("librocblas.so.*")
        shutil.copyfile(rocblas, installed / "lib" / rocblas.name)
        predicted = {check for gap in gaps.find(installed, [gpu]) for check in gap.checks}
        reports = on_null_gpu(gpu, "--no-miopen")
        # A check that this torch cannot run at all, such as Cholesky without MAGMA, cannot fail.
        predicted -= {name for name, report in reports.items() if report["outcome"] == "untested"}
        lacking = failing(reports)
        assert lacking == predicted, (lacking, predicted)
        in_bare("pip", "install", "--no-deps", f"/{other.relative_to(BARE)}")
    wrong = on_null_gpu(gpu, "--no-miopen", "matmul-fp32", "matrix-vector", "solve")
    assert failing(wrong) == wrong.keys()
    return {"rocblas_without_the_gpu": {"predicted": sorted(predicted), "failed": sorted(lacking)}} | {
        "runtime_for_another_gpu": wrong
    }


def time_import() -> dict[str, float]:
    """The least CPU seconds of five runs each."""
    ways = ["with", "without"]
    runs = [[float(in_bare("python", "-c", TIME_IMPORT, way)) for way in ways] for _ in range(5)]
    return {f"{way}_loader": round(min(times), 3) for way, *times in zip(ways, *runs, strict=True)}


def main(dist: Path) -> None:
    manifest = Manifest.load(dist / "manifest.json")
    key, records = manifest.plan.key, dist.with_name("records")
    records.mkdir(exist_ok=True)
    shutil.copy(dist / "manifest.json", records)
    record = publish_and_install(dist, manifest, records)
    seen = json.loads(in_bare("python", "-I", "-c", (HERE / "exercise.py").read_text()))
    assert seen["hip"].startswith(f"{key.rocm}.") and seen["archs"] == list(key.archs)
    record |= {"installed": seen, "import_torch": time_import()}
    build_null_gpu(next(Path("/usr/lib").glob("*/libamdhip64.so")), BARE / "null-gpu")
    record |= check_kernels(key.gpus[0], manifest) | run_controls(key.gpus[0])
    (records / "delivery.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
