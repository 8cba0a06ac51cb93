"""Reads `--torch-wheel`: an existing torch, to build only the companions against."""

import re
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from relbot import disk
from relbot.config.targets import BuildTarget
from relbot.errors import UsageError
from relbot.model.names import TORCH
from relbot.model.recipe import Download
from relbot.planning.torch_choice import TorchChoice


def prebuilt_torch(wheel: str, target: BuildTarget) -> TorchChoice:
    """Describes `wheel`, a path or an address that ends in `#sha256=...`, if it suits the target."""
    name, url, sha256 = _remote(wheel) if re.match("https?://", wheel) else _local(Path(wheel))
    try:
        project, version, _, tags = parse_wheel_filename(name)
    except InvalidWheelFilename:
        raise UsageError(
            f"{name} is not a wheel's file name.", "Give the wheel under its own name."
        ) from None
    if project != TORCH:
        raise UsageError(f"{name} is not a torch wheel.", "Give torch's wheel; relbot builds the others.")
    if "cp" + target.python.replace(".", "") not in {tag.interpreter for tag in tags}:
        raise UsageError(
            f"{name} is not for Python {target.python}.", "Change --python, or give another wheel."
        )
    download = Download(name=name, url=url, sha256=sha256)
    return TorchChoice("branch" if version.is_prerelease else "release", version, "", prebuilt=download)


def _local(path: Path) -> tuple[str, str, str]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.", "Give --torch-wheel the path of a torch wheel.")
    return path.name, "", disk.sha256(path)


def _remote(address: str) -> tuple[str, str, str]:
    url, fragment = urldefrag(address)
    if not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment):
        raise UsageError(f"{url} comes with no hash.", "End the address with #sha256=HASH, or give a file.")
    return unquote(urlsplit(url).path.rpartition("/")[2]), url, fragment.removeprefix("sha256=")
