"""The real torchvision and torchaudio, with the bundled cpu recipe, against the package index's torch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.github_standin import GitHubStandIn
from tests.support.tools import ROOT

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def sources():
    if not (folder := os.environ.get("RELBOT_REAL_SOURCES")):
        pytest.skip("needs the real sources: see docs/development/real-build.md")
    return Path(folder)


@pytest.mark.slow
def test_real_companions_are_built_published_and_installed(sources, relbot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github/relbot.yml").write_text(
        f"targets: [{{arch: cpu, python: '{PYTHON}'}}]\n"
        f"upstream: {{torch: {sources}/pytorch, torchvision: {sources}/vision, torchaudio: {sources}/audio,\n"
        f"  rocm: [{sources}/ROCm]}}\n"
        f"build: {{work-dir: {sources.parent}/companions}}\n"
    )
    subprocess.run([sys.executable, "-m", "venv", "user"], check=True)
    python = tmp_path / "user/bin/python"
    subprocess.run([python, "-m", "pip", "download", "--quiet", "--no-deps", "torch==2.6.0"], check=True)
    (torch,) = tmp_path.glob("torch-2.6.0-*.whl")

    for command in (["build", "--arch", "cpu", "--out", "dist"], ["verify", "dist"]):
        outcome = relbot(*command, "--torch-wheel", torch)
        assert outcome.code == 0, outcome.err[-5000:]
    with GitHubStandIn() as hub:
        for name, value in hub.env.items():
            monkeypatch.setenv(name, value)
        outcome = relbot("publish", "dist")
        assert outcome.code == 0, outcome.err
        (release,) = hub.releases
        downloads = f"{hub.web}/releases/download/{release.tag}"
        wheels = [f"{downloads}/{asset.name}" for asset in release.assets if asset.name.endswith(".whl")]
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "--no-compile", torch, *wheels], check=True
        )

    seen = json.loads(subprocess.check_output([python, "-I", ROOT / "tools/real_build/exercise.py"]))
    assert seen["torchvision"].startswith("0.21.0+cpu")
    assert seen["torchaudio"].startswith("2.6.0+cpu")
