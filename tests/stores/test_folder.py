import errno
import shutil
import subprocess
import sys

import pytest

from relbot.errors import RemoteError, UsageError
from relbot.stores.folder import FolderStore
from tests.support.stores import FILES, TAG, WHEEL, new_release


def test_reading_a_missing_folder_writes_nothing(tmp_path):
    store = FolderStore(tmp_path / "new" / "store")
    store.check_publishing(new_release(tmp_path))
    assert (store.tags(), store.issues("relbot"), store.release(TAG)) == (frozenset(), [], None)
    assert not (tmp_path / "new").exists()


def test_a_store_keeps_its_kind(tmp_path):
    FolderStore.create(tmp_path / "rehearsal", rehearsal=True)
    assert FolderStore.create(tmp_path / "rehearsal", rehearsal=True).rehearsal
    FolderStore(tmp_path / "real").publish(new_release(tmp_path))
    (tmp_path / "real" / "store.json").unlink()
    for name, rehearsal in (("rehearsal", False), ("real", True)):
        with pytest.raises(UsageError, match="another folder"):
            FolderStore.create(tmp_path / name, rehearsal)


def test_a_file_is_no_store(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="not a folder"):
        FolderStore(tmp_path / "file")
    with pytest.raises(RemoteError, match="Cannot read"):
        FolderStore(tmp_path / "file" / "below").tags()


def test_a_store_can_move(tmp_path):
    FolderStore(tmp_path / "old").publish(new_release(tmp_path))
    store = FolderStore((tmp_path / "old").rename(tmp_path / "new place #1 %41"))
    assert store.read_asset(TAG, WHEEL) == FILES[WHEEL]


def test_a_killed_publisher_leaves_nothing_that_shows(tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from relbot.stores.folder import *\n"
        "files = (Path(sys.executable),)\n"
        f"release = NewRelease('{TAG}', '', '', False, True, files, lambda: os._exit(9))\n"
        "FolderStore(Path(sys.argv[1])).publish(release)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "store"]).returncode == 9
    store = FolderStore(tmp_path / "store")
    assert store.tags() == frozenset()
    assert set(store.publish(new_release(tmp_path)).assets) == set(FILES)
    assert not (store.path / ".draft").exists()


def test_a_full_disk(tmp_path, monkeypatch):
    def full(source, target):
        target.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", full)
    store = FolderStore(tmp_path / "store")
    with pytest.raises(RemoteError, match="No space left"):
        store.publish(new_release(tmp_path))
    assert {path.name for path in store.path.iterdir()} <= {"store.json", ".lock"}
