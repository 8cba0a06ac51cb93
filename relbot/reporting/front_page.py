"""The table of current wheels in the repository's README."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from relbot import text
from relbot.errors import RemoteError
from relbot.model.names import MAIN_PROJECTS, TORCH, ReleaseTag
from relbot.planning.matrix import Matrix, MatrixRow
from relbot.planning.wanted import targets_of
from relbot.presentation.notes import commands
from relbot.presentation.notes.pip_files import REQUIREMENTS_FILE

START, END = "<!-- relbot-table -->", "<!-- /relbot-table -->"
COMMIT_MESSAGE = "Update the table of wheels"
_FOLDERS = (".github", ".", "docs")  # where GitHub looks for the README, in its order


_BETWEEN = re.compile(rf"(?<={START}).*?(?={END})".encode(), re.DOTALL)
_HEADINGS = ("GPU", "ROCm", "Python", "torch", "State", "Install")
_CARDS_SHOWN = 3
_SEEN = "Newest upstream: "

Row = tuple[str, ...]


@dataclass(frozen=True)
class Update:
    path: str  # of the README, in the repository
    table: str

    def apply(self, readme: bytes) -> bytes:
        """Replaces what is between the markers, and not a byte outside them."""
        newline = "\r\n" if b"\r\n" in readme else "\n"
        return _BETWEEN.sub(
            lambda _: f"\n\n{self.table}\n\n".replace("\n", newline).encode(), readme, count=1
        )


def pending_update(root: Path, matrix: Matrix, builds: Sequence[MatrixRow]) -> Update | None:
    """The new table, if the checkout's README has the markers and says something else.

    It holds no date, count or temporary state, so that every commit tells a reader something new.
    """
    path = find_readme(root) if matrix.store.default_branch else None
    if path is None:
        return None
    readme = path.read_bytes()
    if not (shown := _BETWEEN.search(readme)):
        return None
    releases = [build for build in builds if build.choice.kind == "release"] or builds
    ordered = sorted(releases, key=lambda build: (build.target.arch, Version(build.target.python)))
    before = shown[0].decode(errors="replace")
    rows = _kept_through_faults([(build, _row(build, matrix, root, before)) for build in ordered], before)
    table = "\n".join(f"| {' | '.join(row)} |" for row in [_HEADINGS, ("---",) * len(_HEADINGS), *rows])
    try:
        seen = _upstream_seen(matrix)
    except RemoteError:
        seen = next((line for line in before.splitlines() if line.startswith(_SEEN)), "")
    update = Update(path.relative_to(root).as_posix(), f"{table}\n\n{seen}".rstrip())
    return update if update.apply(readme) != readme else None


def find_readme(root: Path) -> Path | None:
    """The Markdown file that GitHub shows on the repository's front page."""
    files = (path for folder in _FOLDERS for path in sorted((root / folder).glob("*")))
    return next((path for path in files if path.name.lower() == "readme.md" and path.is_file()), None)


def with_markers(readme: str) -> str:
    """`readme` with a place for the table at its end, unless it has one."""
    if START in readme:
        return readme
    newline = "\r\n" if "\r\n" in readme else "\n"
    before = [readme.rstrip(), ""] if readme.strip() else []
    return newline.join([*before, "## Wheels", "", START, "The first watch fills in this table.", END, ""])


def _kept_through_faults(rows: Sequence[tuple[MatrixRow, Row]], before: str) -> list[Row]:
    """A build that could not be planned keeps the row that it had, so that an outage makes no commit."""
    earlier: dict[tuple[str, str], list[Row]] = {}  # by GPU and Python
    for line in before.splitlines():
        if len(cells := tuple(line.removeprefix("| ").removesuffix(" |").split(" | "))) == len(_HEADINGS):
            earlier.setdefault((cells[0], cells[2]), []).append(cells)
    kept = []
    for build, row in rows:
        old = same.pop(0) if (same := earlier.get((row[0], row[2]))) else None
        kept.append(old if old and isinstance(build.fault, RemoteError) else row)
    return kept


def _row(build: MatrixRow, matrix: Matrix, root: Path, shown: str) -> Row:
    target = build.target
    cards = [
        card for gpu in matrix.planner.catalogue.gpus() if gpu.arch in target.archs for card in gpu.cards
    ]
    named = ", ".join([*cards[:_CARDS_SHOWN], *["…"] * (len(cards) > _CARDS_SHOWN)])
    gpu = (
        " ".join(target.archs)
        + (f" ({named})" if cards else "")
        + ", Windows" * (target.settings.os == "windows")
    )
    tag = _best_release(build, matrix)
    command = tag and _install_command(tag, matrix, root, shown)
    if not (tag and command):
        return text.markdown(gpu), build.rocm or "-", target.python, "-", _state(build, matrix), "-"
    torch = f"[{tag.key.torch}]({matrix.store.release_url(str(tag))})"
    return (
        text.markdown(gpu),
        tag.key.rocm or "-",
        target.python,
        torch,
        _state(build, matrix),
        text.code_span(command),
    )


def _best_release(build: MatrixRow, matrix: Matrix) -> ReleaseTag | None:
    """The build's own release, else the target's newest earlier one."""
    if build.state == "published" and not build.withdrawn:
        return build.tag
    ledger = matrix.history.ledger
    standing = [
        tag
        for tag in ledger.published
        if targets_of(tag.key, [build.target])
        and tag not in ledger.yanked
        and not matrix.releases.is_gone(tag)
        and (build.choice.kind != "release" or not tag.key.preview)
        and Version(tag.key.torch) <= build.choice.version
    ]
    return max(
        standing,
        key=lambda tag: (Version(tag.key.torch), Version(tag.key.rocm or "0"), tag.revision),
        default=None,
    )


def _install_command(tag: ReleaseTag, matrix: Matrix, root: Path, shown: str) -> str | None:
    """None if the tag has no release. What the table shows already is not looked up again."""
    store = matrix.store
    with_pip = f"{commands.PIP} -r {store.asset_url(str(tag), REQUIREMENTS_FILE)}"
    source = commands.public_relbot(matrix.planner.config.relbot_source, root, store.url)
    arguments = ["install", "/".join(store.url.split("/")[-2:]), "--release", str(tag)]
    with_relbot = commands.relbot(arguments, source if store.is_public() else None)
    release = matrix.releases.get(tag)
    if release is None and f"({store.release_url(str(tag))})" in shown:
        one_line = with_pip in shown
    elif release := release or store.release(str(tag)):
        one_line = REQUIREMENTS_FILE in release.assets
    else:
        return None
    return with_pip if one_line and store.is_public() else with_relbot  # pip cannot log in to GitHub


def _state(build: MatrixRow, matrix: Matrix) -> str:
    if build.withdrawn:
        return f"{build.torch} is withdrawn"
    if build.state == "published":
        return "current"
    if build.target.settings.paused:
        return "paused"
    if build.plan and build.plan.key.undated in matrix.history.failing:  # also while a fix is being tried
        return f"{build.torch} fails to build"
    if build.state == "unsupported":
        return f"{build.torch} is not supported"
    return f"{build.torch} is not built yet" if build.versions[TORCH] else "no torch fits"


def _upstream_seen(matrix: Matrix) -> str:
    upstream = matrix.planner.upstream
    projects = {name: upstream.project(name) for name in MAIN_PROJECTS}
    seen = [f"{name} {refs.newest_release}" for name, refs in projects.items() if refs.releases]
    if any(target.rocm for target in matrix.planner.configured):
        seen += [f"ROCm {version}" for version in upstream.rocm_versions()[:1]]
    coming = projects[TORCH].new_branch
    return f"{_SEEN}{', '.join(seen)}." + (f" torch {coming} has its release branch." if coming else "")
