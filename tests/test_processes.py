"""What POSIX and Windows do in different ways: ending processes, locking, deleting and quoting."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from relbot import host, process
from relbot.errors import BuildError, UsageError
from relbot.workfolder.layout import WorkDir

# Starts a chain of so many processes, each in a group of its own as under ninja. Each prints its id.
CHAIN = """
import os, subprocess, sys, time
print(os.getpid(), flush=True)
if (left := int(sys.argv[1]) - 1):
    command = [sys.executable, "-I", "-S", __file__, str(left)]
    subprocess.Popen(command, stdout=sys.stdout, start_new_session=os.name != "nt")
time.sleep(120)
"""
# Holds the work folder as a build does, and starts a chain in it.
BUILD = """
import os, sys
from pathlib import Path
from relbot import process
from relbot.building import orphans
from relbot.workfolder.layout import WorkDir
work = WorkDir(Path(sys.argv[1]))
with work.locked(), orphans.watching(work.identity) as mark:
    print(os.getpid(), flush=True)
    env = os.environ | {orphans.VARIABLE: mark}
    process.stream(sys.argv[2:], lambda line: print(line.strip(), flush=True), env=env)
"""
SECONDS = 5  # for three Pythons to start


@pytest.fixture
def chain(tmp_path):
    (tmp_path / "chain.py").write_text(CHAIN)
    return [sys.executable, "-I", "-S", tmp_path / "chain.py", "3"]


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def assert_chain_ends(lines):
    pids = list(map(int, lines))
    assert len(pids) == 3
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not list(filter(is_running, pids))


def test_a_timeout_ends_the_whole_tree_and_keeps_its_output(chain):
    result = process.run(chain, timeout=SECONDS)
    assert result.timed_out
    assert_chain_ends(result.stdout.split())


def test_a_time_limit_ends_the_tree_of_a_build(chain):
    lines = []
    with pytest.raises(BuildError, match="Too slow"), process.time_limit(SECONDS, "Too slow."):
        process.stream(chain, lines.append, env=os.environ)
    assert_chain_ends(lines)


def test_a_killed_build_leaves_no_compiler_and_frees_the_folder(chain, tmp_path):
    work = WorkDir(tmp_path / "work")

    def take_a_turn():
        with work.locked():
            pass

    command = [sys.executable, "-c", BUILD, work.root, *chain]
    with ThreadPoolExecutor() as pool, subprocess.Popen(command, stdout=subprocess.PIPE) as build:
        holder, *lines = (build.stdout.readline() for _ in range(4))
        try:
            turn = pool.submit(take_a_turn)
            with pytest.raises(TimeoutError):
                turn.result(timeout=1)
        finally:
            psutil.Process(int(holder)).kill()  # on Windows, a venv's python.exe only starts the real one
        turn.result(timeout=30)
    assert_chain_ends(lines)


@pytest.mark.parametrize("options", [(), process.ISOLATED])
def test_a_python_is_understood_whatever_the_code_page(monkeypatch, options):
    monkeypatch.setattr(host, "WINDOWS", True)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert process.run([sys.executable, *options, "-c", f"print({'é日本'!a})"]).stdout.strip() == "é日本"


def test_read_only_files_and_folders_are_deleted(tmp_path):
    (tmp_path / "tree/objects").mkdir(parents=True)
    (tmp_path / "tree/objects/pack").touch(0o444)
    (tmp_path / "tree/objects").chmod(0o555)
    host.remove_tree(tmp_path / "tree")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("problem", "said"),
    [
        (OSError(8, "%1 is not a valid Win32 application"), "tool: it is not a program for this machine."),
        (OSError(22, "The operating system cannot run %1."), "tool: The operating system cannot run it.\n"),
    ],
)
def test_a_program_that_does_not_start_is_described_in_whole_words(monkeypatch, problem, said):
    def refuse(*arguments, **options):
        raise problem

    monkeypatch.setattr(subprocess, "Popen", refuse)
    with pytest.raises(UsageError) as raised:
        process.run(["tool"])
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("word", "posix", "windows"),
    [
        (r"C:\app\python.exe", r"'C:\app\python.exe'", r"C:\app\python.exe"),
        ("my app's", "'my app'\"'\"'s'", '"my app\'s"'),
        ("$it's", "'$it'\"'\"'s'", "'$it''s'"),
        ("", "''", '""'),
    ],
)
def test_words_are_quoted_for_the_users_shell(monkeypatch, word, posix, windows):
    monkeypatch.setattr(host, "WINDOWS", False)
    assert host.quote(word) == posix
    monkeypatch.setattr(host, "WINDOWS", True)
    assert host.quote(word) == windows
    assert host.set_command("A", "it's") == "$env:A = 'it''s'"
    assert host.unset_command("A", "B") == "Remove-Item Env:A, Env:B"


@pytest.mark.skipif(host.WINDOWS, reason="Windows has no XDG folders")
def test_the_cache_is_where_earlier_versions_had_it(tmp_path, monkeypatch):
    monkeypatch.delenv("RELBOT_CACHE_DIR", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert host.cache_folder() == tmp_path / ".cache/relbot"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert host.cache_folder() == tmp_path / "elsewhere/relbot"
