"""Writes the shell scripts that stand in for a compiler and run it behind the compiler cache."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from relbot import disk, host
from relbot.workfolder.layout import digest

_MOVE_HEADERS = """for word; do
  shift
  case $word in
{cases}
  esac
  set -- "$@" "$word"
done"""
_MOVE_ONE = "    {option}{old} | {option}{old}/*) word={option}{new}${{word#{option}{old}}};;"

# ccache refuses `-M`. So the scan is put to it as a compile, whose dependency file is the answer.
_CACHE_SCAN = """case " $* " in *" -M "*" -o "* | *" -o "*" -M "*)
  last=
  for word; do
    shift
    if [ "$last" = -o ]; then list=$word; word=$word.o; fi
    last=$word
    [ "$word" = -M ] || set -- "$@" "$word"
  done
  unset CCACHE_BASEDIR CCACHE_STATSLOG
  CCACHE_DEPEND=1 CCACHE_NOSTATS=1 exec {cached_scanner} "$@" -c -MD -MF "$list";;
esac"""
_SCAN = """case " $* " in *" -E "*) exec {compiler} "$@";; esac
last=
for word; do
  shift
  case $last,$word in
    -o,*) echo > "$word";;
    -MF,*) set -- "$@" -o "$word";;
    *,-o | *,-MF | *,-MD | *,-c) ;;
    *) set -- "$@" "$word";;
  esac
  last=$word
done
exec {compiler} -M "$@\""""


def write(path: Path, compiler: Sequence[str], *parts: str) -> Path:
    """Write the script `path` out of `parts`. It keeps its time while its content stays the same."""
    # A project may put a second cache in front, which knows a compiler by this file's content.
    real = Path(compiler[0]).resolve()
    known_by = f"# {real.name}: {real.stat().st_size} bytes, {int(real.stat().st_mtime)}"
    content = "\n".join(["#!/bin/sh", known_by, *filter(None, parts), ""])
    if not path.is_file() or path.read_text(encoding="utf-8") != content:
        disk.write_atomically(path, content)
    path.chmod(0o755)
    return path


def caching_scans(ccache: Path, compiler: Sequence[str], scanner: Path) -> str:
    """Script lines that cache the header scan, which FindHIP runs before every HIP compile."""
    write(scanner, compiler, _SCAN.format(compiler=shlex.join(compiler)))
    return _CACHE_SCAN.format(cached_scanner=shlex.join([str(ccache), str(scanner)]))


def moving_headers(copies: Mapping[Path, Path]) -> str:
    """Script lines that replace each include folder in a command with its copy."""
    cases = [
        _MOVE_ONE.format(option=option, old=shlex.quote(str(old)), new=shlex.quote(str(new)))
        for old, new in copies.items()
        for option in ("", "-I")
    ]
    return _MOVE_HEADERS.format(cases="\n".join(cases)) if cases else ""


def copy_headers(folder: Path, copy: Path) -> None:
    """Keep `copy` equal to the include folder `folder`, which is only ever replaced whole.

    A link would not do. A compiler may report the path behind it, and the cache would then find the
    other Python's headers unchanged, and serve an object that was compiled against them.
    """
    record = copy.with_suffix(".record")

    def state() -> bytes:
        # Errors name the copy, and an edit there must not reach a wheel.
        times = [
            (name, os.lstat(f"{where}/{name}").st_mtime_ns)
            for where, _, names in os.walk(copy)
            for name in names
        ]
        return digest(folder, folder.stat().st_ino, folder.stat().st_mtime_ns, sorted(times)).encode()

    if not record.is_file() or record.read_bytes() != state():
        host.remove_tree(copy)
        shutil.copytree(folder, copy, copy_function=shutil.copyfile, ignore_dangling_symlinks=True)
        disk.write_atomically(record, state())
