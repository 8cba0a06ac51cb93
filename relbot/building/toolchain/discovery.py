"""Asks the build's programs for their versions."""

import re
import shutil
from collections.abc import Mapping

from packaging.version import Version

from relbot import process


def version_of(command: process.Command, env: Mapping[str, str]) -> str:
    """The line in which a tool names its version, without any path."""
    result = process.run([*command, "--version"], env=env, timeout=60)
    for line in (result.stdout + result.stderr).splitlines():
        if re.search(r"\d+\.\d+", line):
            return " ".join(word for word in line.split() if not re.search(r"[/\\]", word))[:200]
    return "unknown"


def installed_version(name: str, env: Mapping[str, str]) -> Version | None:
    """The version of the program of this name on PATH, if there is one."""
    program = shutil.which(name, path=env["PATH"])
    found = re.search(r"\d+(\.\d+)+", version_of([program], env)) if program else None
    return Version(found[0]) if found else None
