"""The small files that go with the wheels, all written here and none taken from the build."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from relbot import wheelfile
from relbot.model.catalogue import Build
from relbot.model.manifest import Manifest
from relbot.model.names import CHECKSUMS_FILE, CONSTRAINTS_FILE, MANIFEST_FILE, NOTES_FILE
from relbot.model.packages import LINKS_PROJECT, Package
from relbot.presentation.notes import pip_files
from relbot.publish import lock
from relbot.stores.base import Store

_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64})  (\S+)$", re.MULTILINE)


def write_assets(
    folder: Path, dist: Path, manifest: Manifest, build: Build, notes: str, metadata: Mapping[str, bytes]
) -> list[Path]:
    """Writes the small files of a build's release into `folder`."""
    texts = pip_files.install_files(build) | {
        MANIFEST_FILE: manifest.to_json(),
        CONSTRAINTS_FILE: pip_files.constraints_txt(build),
        NOTES_FILE: notes,
    }
    if locked := lock.pylock_toml(build, dist):
        texts[pip_files.LOCK_FILE] = locked
    # An installer fetches `<wheel>.metadata` to resolve without downloading the wheel.
    files = {f"{name}.metadata": content for name, content in metadata.items()}
    files |= {name: content.encode() for name, content in texts.items()}
    if elsewhere := [one for one in build.to_install if one.role in ("rocm", "published", "prebuilt")]:
        links = _write_links(folder, elsewhere)
        files[links.name] = links.read_bytes()
    return write_with_checksums(folder, files, manifest.own_files)


def _write_links(folder: Path, packages: Iterable[Package]) -> Path:
    """Makes the wheel that leads `pip install *.whl` to the line's files that the release does not hold.

    Its name sorts before torch's, so pip has these addresses before it would ask an index for torch's ROCm.
    """
    requires = [pip_files.by_address(package) for package in packages]
    version = f"1+h{hashlib.sha256(' '.join(requires).encode()).hexdigest()[:12]}"
    summary = "The addresses of a release's other packages"
    return wheelfile.create(folder, LINKS_PROJECT, version, summary, {}, requires=requires)


def write_with_checksums(folder: Path, files: Mapping[str, bytes], others: Iterable[Package]) -> list[Path]:
    """Writes `files` into `folder`, with a list of their hashes and those of `others`."""
    hashes = {other.name: other.sha256 for other in others}
    hashes |= {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files = {
        **files,
        CHECKSUMS_FILE: "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode(),
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def published_hashes(store: Store, tag: str) -> dict[str, str]:
    """Reads a release's SHA-256 hashes, by asset name."""
    listing = store.read_asset(tag, CHECKSUMS_FILE).decode(errors="replace")
    return {name: digest for digest, name in _CHECKSUM_LINE.findall(listing)}
