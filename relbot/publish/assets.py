"""The small files that go with the wheels, all written here and none taken from the build."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from relbot.model.manifest import Manifest
from relbot.model.names import CHECKSUMS_FILE, CONSTRAINTS_FILE, MANIFEST_FILE, NOTES_FILE
from relbot.notes.release import constraints
from relbot.stores.base import Store

_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64})  (\S+)$", re.MULTILINE)


def write_assets(folder: Path, manifest: Manifest, notes: str, metadata: Mapping[str, bytes]) -> list[Path]:
    # An installer fetches `<wheel>.metadata` to resolve without downloading the wheel.
    files = {f"{name}.metadata": content for name, content in metadata.items()}
    files[MANIFEST_FILE] = manifest.to_json().encode()
    files[CONSTRAINTS_FILE] = constraints(manifest).encode()
    files[NOTES_FILE] = notes.encode()
    hashes = {artifact.name: artifact.sha256 for artifact in manifest.artifacts}
    hashes |= {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files[CHECKSUMS_FILE] = "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def published_hashes(store: Store, tag: str) -> dict[str, str]:
    """SHA-256 by asset name."""
    listing = store.read_asset(tag, CHECKSUMS_FILE).decode(errors="replace")
    return {name: digest for digest, name in _CHECKSUM_LINE.findall(listing)}
