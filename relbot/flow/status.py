"""Where the repository stands: the matrix with its lag, builds outside it, and every release."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from relbot.model.names import ReleaseTag
from relbot.planning.matrix import Matrix, MatrixRow


@dataclass(frozen=True)
class OtherBuild:
    """A run, a failure or a release that is not a row of the matrix."""

    tag: str
    state: Literal["running", "failed", "current", "superseded", "yanked", "deleted"]
    url: str


def lag_days(builds: Sequence[MatrixRow], matrix: Matrix) -> list[int | None]:
    """For each build, the days from torch's upload to our first release of it, or to today."""
    firsts = [matrix.history.ledger.revisions(build.plan.key)[:1] if build.plan else [] for build in builds]
    matrix.releases.look_up(tag for first in firsts for tag in first)
    return [
        _lag(build, first[0] if first else None, matrix) for build, first in zip(builds, firsts, strict=True)
    ]


def outside_matrix(builds: Sequence[MatrixRow], matrix: Matrix) -> list[OtherBuild]:
    """Builds that somebody dispatched, or that a newer torch has overtaken."""
    shown = {build.plan.key.undated for build in builds if build.plan}
    running = [
        OtherBuild(run.title, "running", run.url)
        for undated, run in matrix.running.items()
        if undated not in shown
    ]
    failing = matrix.history.failing
    return running + [
        OtherBuild(one.marker.tag, "failed", one.url)
        for undated, one in failing.items()
        if undated not in shown
    ]


def all_releases(matrix: Matrix) -> list[OtherBuild]:
    """Newest torch first. One is superseded by a later one for the same GPUs, Python, ROCm and system."""
    ledger = matrix.history.ledger
    matrix.releases.look_up(ledger.published)
    entries, served = [], set()
    for tag in sorted(ledger.published, key=lambda tag: (Version(tag.key.torch), tag.revision), reverse=True):
        users, url = tag.key.model_copy(update={"torch": ""}), matrix.store.release_url(str(tag))
        if tag in ledger.yanked or matrix.releases.is_gone(tag):
            entries.append(OtherBuild(str(tag), "yanked" if tag in ledger.yanked else "deleted", url))
            continue
        # A final release supersedes the previews before it, but no preview a final release.
        superseded = (users, False) in served or (users, tag.key.preview) in served
        entries.append(OtherBuild(str(tag), "superseded" if superseded else "current", url))
        served.add((users, tag.key.preview))
    return entries


def _lag(build: MatrixRow, first: ReleaseTag | None, matrix: Matrix) -> int | None:
    if build.choice.kind != "release" or build.state == "unsupported":
        return None
    uploaded = matrix.planner.upstream.pairing.uploaded(build.choice.version)
    if uploaded is None:
        return None
    release = first and (matrix.releases.get(first) or matrix.store.release(str(first)))
    return max(0, ((release.published_at.date() if release else matrix.planner.today) - uploaded).days)
