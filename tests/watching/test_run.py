"""`relbot run` on the miniature, with real builds."""

import subprocess
import sys

from filelock import FileLock

from relbot.model.manifest import Manifest
from relbot.stores.folder import FolderStore
from tests.support import miniature
from tests.support.downloads import wheel


def test_a_box_with_cron_builds_reports_and_recovers(relbot, tmp_path):
    upstream = miniature.create_upstream(tmp_path / "upstream")
    config, store = upstream.write_repository(tmp_path / "wheels"), FolderStore(tmp_path / "store")

    def run(*flags):
        return relbot(
            "run", "--config", config, "--store", store.path, "--work-dir", tmp_path / "work", *flags
        )

    assert (run("--dry-run").code, store.path.exists()) == (0, False)
    assert run().code == 0
    [first] = store.tags()

    miniature.break_build(upstream.torchaudio)
    miniature.add_release(upstream.torchaudio, "2.11.2")
    index = tmp_path / "index"
    _list_on_index(index, "2.11.2", "2.11.3")
    config.write_text(config.read_text().replace('"index": "none"', f'"index": "{index.as_uri()}"'))
    assert run().code == 4
    [issue] = store.issues("relbot-failure")
    assert miniature.COMPILER_ERROR in issue.body
    held = run()
    assert (held.code, "--retry" in held.err, "Building" in held.err) == (0, True, False)

    miniature.repair_build(upstream.torchaudio)
    miniature.add_release(upstream.torchaudio, "2.11.3")
    assert run().code == 0
    assert store.issues("relbot-failure") == []
    [second] = store.tags() - {first}
    before, after = (
        Manifest.load(store.path / "releases" / tag / "manifest.json") for tag in (first, second)
    )
    assert before.wheels[:2] == after.wheels[:2]

    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([*pip, "--index-url", f"{store.site_url}cpu/simple/", "torchaudio"], check=True)
    assert (tmp_path / "site/torchaudio-2.11.3+cpu.torch2.16.0.2.dist-info").is_dir()


def test_a_tick_leaves_a_store_alone_while_another_run_has_it(relbot, world):
    world.release_until()
    FolderStore.create(world.store)
    with FileLock(world.store / ".run.lock"):
        outcome = relbot("run", "--store", world.store)
    assert (outcome.code, "Another `relbot run`" in outcome.err) == (0, True)


def _list_on_index(index, *versions):
    folder = index / "torchaudio"
    folder.mkdir(parents=True)
    links = []
    for version in versions:
        name, content, _ = wheel("torchaudio", version, "torch>=2.11")
        (folder / name).write_bytes(content)
        links.append(f'<a href="{name}">{name}</a>')
    (folder / "index.html").write_text("".join(links))
