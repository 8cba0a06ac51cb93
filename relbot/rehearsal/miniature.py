"""Makes a miniature PyTorch, torchvision and torchaudio: real git repositories that build in seconds."""

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relbot import disk, host
from relbot.config.loading import CONFIG_PATH
from relbot.config.schema import NO_INDEX
from relbot.rehearsal import history

TORCH_VERSION, VISION_VERSION, AUDIO_VERSION = "2.16.0", "0.29.2", "2.11.1"
OLDER_TORCH_VERSION = "2.15.0"  # a first watch must leave it alone
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

_SOURCES = Path(__file__).parent / "sources"


@dataclass(frozen=True)
class Miniature:
    torch: Path
    torchvision: Path
    torchaudio: Path
    rocm: Path

    def write_repository(
        self,
        folder: Path,
        *,
        arch: str = "cpu",
        python: str = THIS_PYTHON,
        rocm: str | None = None,
        target: Mapping[str, object] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> Path:
        """Makes `folder` a maintainer's repository that builds the miniature. Returns its config file.

        `target` adds keys to the one target, and `settings` to the top level.
        """
        upstream = {name: str(path) for name, path in vars(self).items()} | {"index": NO_INDEX}
        here = {"os": "windows"} if host.WINDOWS else {}
        chosen = {"arch": arch, "python": python, "rocm": rocm, "gpu-test": False, **here, **(target or {})}
        config = {"targets": [chosen], "upstream": upstream, **(settings or {})}
        # JSON is YAML, and needs no thought about quoting.
        disk.write_atomically(folder / CONFIG_PATH, json.dumps(config, indent=2, ensure_ascii=False) + "\n")
        _copy(_SOURCES / "maintainer", folder)
        return folder / CONFIG_PATH


def create_upstream(folder: Path, *, rocm: str = "5.2.3") -> Miniature:
    """Makes the repositories in `folder`, which must not hold them yet. `rocm` is the one ROCm release."""
    folder = folder.absolute()
    miniature = Miniature(folder / "pytorch", folder / "vision", folder / "audio", folder / "ROCm")
    _start(folder / "tinyblas", "tinyblas")
    history.commit(folder / "tinyblas", "Multiply matrices")
    _start(miniature.torch, "common", "torch")
    history.add_submodule(miniature.torch, "third_party/tinyblas", folder / "tinyblas")
    history.release(miniature.torch, OLDER_TORCH_VERSION)
    history.release(miniature.torch, TORCH_VERSION)
    _start(miniature.torchvision, "common", "vision")
    history.release(miniature.torchvision, VISION_VERSION)
    _start(miniature.torchaudio, "common", "audio")
    history.release(miniature.torchaudio, AUDIO_VERSION)
    _start(miniature.rocm)
    history.commit(miniature.rocm, f"ROCm {rocm}")
    history.git(miniature.rocm, "tag", f"rocm-{rocm}")
    return miniature


def _start(repository: Path, *sources: str) -> None:
    history.start(repository)
    for name in sources:
        _copy(_SOURCES / name, repository)


def _copy(source: Path, target: Path) -> None:
    # File by file: an installed relbot's folders may be read-only, and hold compiled Python.
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts:
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
