"""Publishes a verified build to the GitHub stand-in, and installs it in the bare root as its notes say.

python -m tools.real_build.deliver DIST

It runs in the chroot. The notes and a record of the install are left in the folder `records` beside DIST.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from relbot.model.manifest import Manifest
from tests.support.github_standin import GitHubStandIn
from tools.real_build.bare import BARE, in_bare

HERE = Path(__file__).parent
# The loader alone, against the search path that finds the same libraries without it.
TIME_IMPORT = """
import sys, time, types
if sys.argv[1] == "without":
    sys.modules["relbot_rocm_runtime"] = types.SimpleNamespace(load=lambda *names: None)
start = time.process_time()
import torch
print(time.process_time() - start)
"""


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
    (records / "delivery.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
