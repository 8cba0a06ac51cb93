"""Asks the release's source whether the installed build was withdrawn, or has a successor."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from relbot import console, text
from relbot.client.choosing import fit, sources
from relbot.client.choosing.target_machine import Wishes, describe_machine
from relbot.client.doctor.findings import Finding
from relbot.client.environment.installed import InstalledRelease
from relbot.errors import RelbotError
from relbot.machine.python import Interpreter
from relbot.model.catalogue import Build
from relbot.presentation import ranking
from relbot.stores.builds import UnreadableReleaseError


@dataclass(frozen=True)
class Standing:
    build: Build | None  # None if the source no longer has it
    withdrawn: str | None  # the reason
    successor: Build | None


def ask(release: InstalledRelease, interpreter: Interpreter) -> Standing | None:
    """None if the source is unknown or does not answer, which is no fault of this machine's torch."""
    if not release.source:
        return None
    try:
        source, build, successor = sources.open_source(release.source), None, None
        tag, ledger = release.tag, source.ledger
        with suppress(UnreadableReleaseError):
            build = source.read(tag) if tag in ledger.published else None
        with suppress(fit.NothingFitsError):  # the successor is what `relbot install` would take
            successor = fit.choose(source, describe_machine(interpreter, Wishes(tag.key.archs)), {})
        withdrawn = source.yank_reason(tag) if tag in ledger.yanked else None
    except RelbotError as problem:
        console.warn(f"Cannot tell whether {release.tag} still stands. {problem.message}")
        return None
    # A preview, or a branch's build, may well be ahead of all that is offered.
    is_ahead = successor and ranking.newness(tag.key, tag.revision) >= ranking.newness(
        successor.key, successor.revision
    )
    was_left = withdrawn is not None or ledger.standing(tag) in ("demoted", "held")
    if successor and (successor.tag == str(tag) or (is_ahead and not was_left)):
        successor = None
    return Standing(build, withdrawn, successor)


def findings(release: InstalledRelease | None, standing: Standing | None) -> Iterator[Finding]:
    if not (release and standing):
        return
    successor, fix = standing.successor, "No other build fits yet. Its notes will name one when there is."
    if successor:
        command = "relbot install --release latest" if release.pinned else "relbot install"
        fix = f"Run `{command}`, which installs {successor.tag}. Its notes: {successor.url}"
    fields = {"successor": successor.tag if successor else None}
    if standing.withdrawn is not None:
        cause = f"{release.tag} was withdrawn: {text.one_line(standing.withdrawn)}"
        yield Finding("withdrawn-build", cause, fix, fields=fields)
    elif successor:
        yield Finding("newer-build", f"{release.tag} has a successor.", fix, "warning", fields)
