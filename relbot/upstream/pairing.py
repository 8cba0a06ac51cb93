"""Works out which vision and audio belong to a torch, and which Pythons a torch supports.

No arithmetic on version numbers gives these: one vision or audio now serves several torch releases.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from relbot import console
from relbot.errors import RemoteError
from relbot.model.names import TORCH
from relbot.upstream import index, wheel_metadata
from relbot.upstream.table import known_releases


@dataclass(frozen=True)
class Companion:
    version: Version
    torch: SpecifierSet
    python: SpecifierSet

    @property
    def serves_one_torch(self) -> bool:
        return any(part.operator == "==" and "*" not in part.version for part in self.torch)


class Pairing:
    """Asks the package index (None is pip's default one), then the bundled table."""

    def __init__(self, index_url: str | None, *, offline: bool = False) -> None:
        self._index = index_url
        self._offline = offline
        self._listings: dict[str, dict[Version, index.ListedVersion]] = {}
        self._fault: RemoteError | None = None

    def companion(self, project: str, torch: Version, tagged: Iterable[Version]) -> Companion | None:
        """Returns the newest of the `tagged` versions whose requirement admits `torch`."""
        undecided = False
        for version in sorted(tagged, reverse=True):
            if version < min(known_releases(project)):
                break
            companion = self._describe(project, version)
            if companion and torch in companion.torch:
                if undecided and not companion.serves_one_torch:
                    break
                return companion
            undecided |= self._fault is not None and version not in known_releases(project)
        if undecided and self._fault:
            # Guessing could publish an older companion over a newer one.
            raise RemoteError(
                f"{project} has a tag that the bundled table lacks. {self._fault.message}", _REMEDY
            )
        return None

    def pythons(self, torch: Version) -> tuple[str, ...]:
        """Returns the Pythons that `torch` supports. With no wheels yet, those of the release before it."""
        known = {version: tuple(row["pythons"]) for version, row in known_releases(TORCH).items()}
        known |= {version: row.pythons for version, row in self._listing(TORCH).items() if row.pythons}
        return known[max((version for version in known if version <= torch), default=min(known))]

    def uploaded(self, torch: Version) -> date | None:
        if (listed := self._listing(TORCH).get(torch)) and listed.uploaded:
            return listed.uploaded
        row = known_releases(TORCH).get(torch)
        return date.fromisoformat(row["uploaded"]) if row else None

    def _describe(self, project: str, version: Version) -> Companion | None:
        row = known_releases(project).get(version, {})
        listed = self._listing(project).get(version)
        if listed and listed.yanked:
            return None
        torch, python = None, ""
        if listed and listed.wheel_url and not self._fault:
            try:
                torch, python = wheel_metadata.requirements(listed.wheel_url)
            except RemoteError as fault:
                self._give_up(fault)
        if not (torch := torch or row.get("torch")):
            return None
        try:
            return Companion(version, SpecifierSet(torch), SpecifierSet(python or row.get("python", "")))
        except InvalidSpecifier:
            return None

    def _listing(self, project: str) -> dict[Version, index.ListedVersion]:
        if project not in self._listings and not self._offline and not self._fault:
            try:
                self._listings[project] = index.list_versions(self._index, project)
            except RemoteError as fault:
                self._give_up(fault)
        return self._listings.get(project, {})

    def _give_up(self, fault: RemoteError) -> None:
        self._fault = fault
        console.warn(f"{fault.message} Pairing from the bundled table.")


_REMEDY = "Try again with the index in reach, or set `upstream.index: none` to use the table alone."
