"""A year of real upstream history, with dropped ticks and failing runners, and nobody at the keyboard."""

import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise

import time_machine

from relbot.model.manifest import Manifest
from relbot.model.markers import FailureMarker
from relbot.model.names import ReleaseTag
from tests.support.upstream import RELEASES
from tests.watching.conftest import NETWORK_LOG

FIRST_DAY, LAST_DAY = date(2025, 12, 25), date(2026, 12, 31)
BRANCH_CUTS = {
    "2.10": "2025-12-25",
    "2.11": "2026-02-16",
    "2.12": "2026-04-13",
    "2.13": "2026-06-08",
    "2.14": "2026-08-10",
    "2.15": "2026-10-05",
    "2.16": "2026-11-30",
}
ROCM = {"2026-01-21": "rocm-7.2.0", "2026-07-15": "rocm-7.14.0", "2026-08-26": "therock-10.0"}
# Worked out from upstream's dates and requirements: each release, with the companions of its day.
WANTED = [
    ("2.9.1", "0.24.1", "2.9.1"),
    ("2.10.0", "0.25.0", "2.10.0"),
    ("2.11.0", "0.26.0", "2.11.0"),
    ("2.12.0", "0.27.0", "2.11.0"),
    ("2.12.1", "0.27.1", "2.11.0"),
    ("2.13.0", "0.28.0", "2.11.0"),
    ("2.14.0", "0.29.0", "2.11.0"),
    ("2.14.1", "0.29.1", "2.11.0"),
    ("2.15.0", "0.29.2", "2.11.1"),
    ("2.16.0", "0.29.2", "2.11.1"),
]


def upstream_moves(world, day):
    for project, releases in RELEASES.items():
        if shipped := [f"v{version}" for version, about in releases.items() if about["uploaded"] == day]:
            getattr(world, project).add(*shipped)
    for series, cut in BRANCH_CUTS.items():
        if cut <= day < RELEASES["torch"][f"{series}.0"]["uploaded"]:
            world.torch.add(f"release/{series}")
    if day in ROCM:
        world.rocm.add(ROCM[day])


def runners_work(runner, chance):
    for dispatch in runner.waiting:
        luck = chance.random()
        if luck < 0.15:
            continue  # still compiling
        if luck < 0.30:
            runner.is_lost(dispatch)
        elif luck < 0.42:
            runner.is_lost(dispatch, "cancelled", reported=False, started=False)
        elif luck < 0.52:
            runner.fails(dispatch, NETWORK_LOG)
        else:
            runner.passes(dispatch)


def test_every_wanted_build_is_published_once(relbot, hub, world, runner, monkeypatch):
    chance = random.Random(2026)
    # This seed fails one build seven times in a row, and a build that runs out of retries waits for a person.
    world.configure({}, {"arch": "gfx1010", "python": "3.10"}, watch={"retries": 10})
    world.release_until(str(FIRST_DAY - timedelta(days=1)))
    assert relbot("generate").code == 0
    hub.last_commit = datetime.combine(FIRST_DAY, time(), UTC)
    monkeypatch.setattr(hub, "violations", list)  # the other tests validate this traffic
    with time_machine.travel(hub.last_commit) as clock:
        for number in range((LAST_DAY - FIRST_DAY).days + 1):
            day = FIRST_DAY + timedelta(days=number)
            clock.move_to(datetime.combine(day, time(12), UTC))
            upstream_moves(world, str(day))
            runners_work(runner, chance)
            if chance.random() > 0.25:
                outcome = relbot("watch")
                assert outcome.code == 0, outcome.err
                open_markers = [FailureMarker.read(issue.body) for issue in hub.issues if issue.open]
                assert max(Counter(m.build.key.slot for m in open_markers if m).values(), default=0) <= 1

    plans = [Manifest.from_json(release.files["manifest.json"], release.tag).plan for release in hub.releases]
    for arch, wanted in [("gfx906", WANTED), ("gfx1010", WANTED[:-2])]:  # torch 2.15 dropped Python 3.10
        finals = [plan for plan in plans if plan.key.arch == arch and not plan.key.preview]
        assert [tuple(project.upstream_version for project in plan.projects) for plan in finals] == wanted
    assert {ReleaseTag.parse(release.tag).revision for release in hub.releases} == {1}
    _previews_are_weekly([plan.key for plan in plans if plan.key.preview and plan.key.arch == "gfx906"])
    titles = [issue.title for issue in hub.issues]
    assert len(titles) == len(set(titles))
    failed = {ReleaseTag.parse(run.title).key.slot for run in hub.runs if run.conclusion != "success"}
    markers = [FailureMarker.read(issue.body) for issue in hub.issues]
    assert {marker.build.key.slot for marker in markers if marker} == failed
    assert len(failed) >= 5
    assert {"ROCm 7.14 is out", "ROCm 10.0 is out"} <= set(titles)
    assert not [issue.title for issue in hub.issues if issue.open and FailureMarker.read(issue.body)]
    assert relbot("generate", "--check").code == 0
    assert not [request.path for request in hub.api_requests if "/contents/" in request.path]


def _previews_are_weekly(keys):
    assert {key.torch[:4] for key in keys} == {"2.15", "2.16"}  # before these, vision pinned an older torch
    for earlier, later in pairwise(keys):
        assert (later.branch_date - earlier.branch_date).days >= 7
