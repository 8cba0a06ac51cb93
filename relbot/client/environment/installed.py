"""Tells which release an environment holds, from its own files. It imports nothing that is installed."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from relbot import console
from relbot.errors import UsageError
from relbot.machine.python import Interpreter
from relbot.model.manifest import Requirements
from relbot.model.names import TORCH, BuildKey, ReleaseTag
from relbot.model.packages import SETTINGS_PROJECT
from relbot.model.receipt import EditedProject, Receipt
from relbot.startup.settings import PACKAGE
from relbot.startup.shipped.environment import SUPPORT, origin, repair_line, version_of


@dataclass(frozen=True)
class InstalledRelease:
    """The release that was put into an environment. Another torch may have replaced its own since."""

    tag: ReleaseTag
    versions: dict[str, str]  # of torch and of what was built against it
    source: str = ""  # as `relbot install` takes it; empty if nothing tells
    line: str = "relbot install"  # installs this release again
    runtime_env: dict[str, str] | None = None  # None if nothing tells
    requirements: Requirements = field(default_factory=Requirements)
    receipt: Receipt | None = None  # of the last `relbot install`, which a release's line may have followed

    @property
    def key(self) -> BuildKey:
        return self.tag.key

    @property
    def pinned(self) -> bool:
        """Whether the user named it to `relbot install`."""
        return self.receipt is not None and self.receipt.pinned and self.receipt.tag == str(self.tag)

    @property
    def edited_project(self) -> EditedProject | None:
        return self.receipt.project if self.receipt else None

    def still_in(self, interpreter: Interpreter) -> dict[str, str]:
        """Returns those of its versions that nothing has replaced."""
        return {name: one for name, one in self.versions.items() if interpreter.installed.get(name) == one}

    def is_in(self, interpreter: Interpreter) -> bool:
        return TORCH in self.still_in(interpreter)


def find_release(interpreter: Interpreter) -> InstalledRelease | None:
    """Asks the settings, the receipt and the packages' addresses, and believes the one whose torch is there.

    Only the settings are needed, but those of relbot 0.2 and earlier do not name their release.
    """
    receipt, recorded = _find_receipt(interpreter), None
    if receipt and (tag := ReleaseTag.parse(receipt.tag)):
        recorded = InstalledRelease(
            tag,
            receipt.versions,
            receipt.source,
            runtime_env=receipt.runtime_env,
            requirements=receipt.requirements,
        )
    named = _from_settings(interpreter, has_receipt=receipt is not None)
    if named and recorded and named.tag == recorded.tag:
        named = replace(recorded, line=named.line)
    found = [*filter(None, [named, recorded]), *_from_addresses(interpreter)]
    found.sort(key=lambda one: not one.is_in(interpreter))
    return replace(found[0], receipt=receipt) if found else None


def _find_receipt(interpreter: Interpreter) -> Receipt | None:
    try:
        return Receipt.find(interpreter.prefix)
    except UsageError as problem:
        console.warn(f"{problem.message} Going on without it.")
        return None


def _from_settings(interpreter: Interpreter, *, has_receipt: bool) -> InstalledRelease | None:
    data: dict[str, Any] = {}
    with suppress(OSError, SyntaxError, ValueError):
        for statement in ast.parse((interpreter.site_packages / PACKAGE / "release.py").read_bytes()).body:
            if isinstance(statement, ast.Assign):
                data[ast.unparse(statement.targets[0])] = ast.literal_eval(statement.value)
    if not (tag := ReleaseTag.parse(str(data.get("NAME")))):
        return None
    wheel, repository = origin(interpreter.dist_infos().get(SETTINGS_PROJECT)), data.get("REPOSITORY", "")
    line = repair_line(interpreter.site_packages, wheel, str(tag), repository, has_receipt=has_receipt)
    source = _source_of(wheel, tag) or repository
    return InstalledRelease(tag, data.get("VERSIONS", {}), source, line, data.get("VARIABLES"))


def _from_addresses(interpreter: Interpreter) -> Iterator[InstalledRelease]:
    """Yields the releases from whose folders something was installed."""
    found: dict[ReleaseTag, InstalledRelease] = {}
    for name, folder in sorted(interpreter.dist_infos().items()):
        wheel = origin(folder)
        if tag := ReleaseTag.parse(unquote(wheel.rpartition("/")[0].rpartition("/")[2])):
            line = repair_line(interpreter.site_packages, wheel, str(tag), "", has_receipt=False)
            release = found.setdefault(tag, InstalledRelease(tag, {}, _source_of(wheel, tag), line))
            if not SUPPORT.fullmatch(name):
                release.versions[name] = version_of(folder)
    yield from found.values()


def _source_of(wheel: str, tag: ReleaseTag) -> str:
    """Cuts the address of a release's file down to that of its repository, site or folder store."""
    match = re.fullmatch(rf"(.+?)/releases(/download)?/{re.escape(str(tag))}/[^/]+", wheel)
    return match[1] if match else ""
