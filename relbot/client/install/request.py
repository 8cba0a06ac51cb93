"""Settles which build is meant, from the arguments and from what the environment remembers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from relbot import console, text
from relbot.client.choosing import fit
from relbot.client.choosing.sources import ReleaseSource
from relbot.client.choosing.target_machine import Wishes, describe_machine
from relbot.client.environment.installed import InstalledRelease
from relbot.client.install.line import Line
from relbot.errors import UsageError, suggest
from relbot.machine.python import Interpreter
from relbot.model.names import ReleaseTag
from relbot.model.spelling import LATEST
from relbot.presentation import ranking
from relbot.stores.builds import full_version_in, releases_with, tag_in


@dataclass(frozen=True)
class Request:
    source: ReleaseSource
    wishes: Wishes
    release: str  # a tag, an address, a full version, LATEST or empty
    extras: bool
    earlier: InstalledRelease | None
    source_is_named: bool  # and not taken from the earlier release
    stays: bool  # the command is about an application, which is no reason to upgrade torch

    @property
    def same_source(self) -> bool:
        return self.earlier is not None and (
            not self.source_is_named or self.earlier.source == self.source.name
        )

    def resolve(self, interpreter: Interpreter, official_wheels: Mapping[str, str]) -> Line:
        source, wishes = self.source, self.wishes
        named = self.release or self._kept_release()
        is_pinned = named not in ("", LATEST)
        tags = self._releases_named(named) if is_pinned else []
        if self.stays and self.earlier and self.earlier.tag in source.ledger.published:
            is_sound = source.ledger.is_offered(self.earlier.tag)
            if is_sound or self.earlier.is_in(interpreter):  # a withdrawn torch that is gone stays gone
                tags = [self.earlier.tag]
        if source.folder and not tags:  # it holds no other
            tags = list(source.ledger.published)
        before = self.earlier.key if self.earlier and not self.source_is_named else None
        if before and not (before.gpus or wishes.archs):  # the user chose to do without ROCm
            wishes = replace(wishes, archs=before.archs)
        known = tags[0].key if tags else before
        machine = describe_machine(interpreter, wishes, known.archs if known else ())
        console.log(f"Looking at {source.name} for {machine}.")
        build = (
            fit.choose_among(tags, source, machine) if tags else fit.choose(source, machine, official_wheels)
        )
        # An extra that is installed follows, since it fits only its own torch.
        following = self.earlier.still_in(interpreter) if self.earlier else {}
        extras = [one for one in build.optional_extras if self.extras or one.project in following]
        return Line(build, source, machine, extras, self.earlier, self.same_source, is_pinned)

    def _kept_release(self) -> str:
        """Returns the release that the user asked for before, unless the arguments rule it out."""
        if not (self.earlier and self.earlier.pinned):
            return ""
        tag = self.earlier.tag
        reasons = list(self.wishes.unmet_by(tag.key)) if self.same_source else ["it is from another source"]
        if reasons:
            console.warn(f"Leaving {tag}, which you asked for: {'; '.join(reasons)}.")
            return ""
        console.log(f"Keeping {tag}, which you asked for. `--release {LATEST}` takes the newest again.")
        return str(tag)

    def _releases_named(self, named: str) -> list[ReleaseTag]:
        """Finds the release with that tag or address, or those with that full version of torch."""
        ledger, tag, version = self.source.ledger, tag_in(named), full_version_in(named)
        if tag in ledger.published:
            return [tag]
        if version and (tags := releases_with(version, ledger, self.source.read)):
            return tags
        known = ranking.best_tags_first(ledger.published)[:10]
        names = {f"{one.key.torch}+{one.key.label}" if version else str(one) for one in known}
        hint = suggest(named, names) if names else ""
        raise UsageError(
            f"{self.source.name} has no release '{text.shorten(text.one_line(named), 200)}'.",
            f"{hint} `--release latest` takes the newest that fits.".strip(),
        )
