"""A year of real upstream history on the stock config, with outages and nobody at the keyboard.

A second target on the runner's own ROCm meets the year's new ROCm versions, and the end of Python 3.10.
"""

import json
from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import pytest

from relbot.model.manifest import Manifest
from relbot.model.markers import FailureMarker
from relbot.model.names import WATCH_WORKFLOW, ReleaseTag
from tests.support.github_standin.state import now
from tests.support.sdk import NIGHTLY
from tests.support.upstream import RELEASES
from tests.watching.conftest import OWN_ROCM
from tests.watching.simulation import (
    DAY,
    FIRST_DAY,
    NIGHTLY_EXPIRES,
    OUTAGES,
    TICK,
    Simulation,
    dispatch_lags,
    live_a_year,
    noon,
)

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


def seeds(count, in_ci):
    """The seeds from 1 to `count`. Those after the first `in_ci` are marked slow."""
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(in_ci + 1, count + 1)]
    return [*range(1, in_ci + 1), *slow]


@pytest.fixture
def sim(seed, relbot, hub, world, runner, clock, bare_environment, monkeypatch):
    clock.move_to(noon(FIRST_DAY))
    return Simulation(seed, relbot, hub, world, runner, clock, monkeypatch)


@pytest.mark.parametrize("seed", seeds(20, in_ci=2))
def test_every_wanted_build_is_published_once(sim, hub, world, record_property):
    world.configure({}, OWN_ROCM | {"python": "3.10"})
    deleted = live_a_year(sim)

    plans = [Manifest.from_json(release.files["manifest.json"], release.tag).plan for release in hub.builds]
    for arch, wanted in [("gfx906", WANTED), ("gfx1030", WANTED[:-2])]:  # torch 2.15 dropped Python 3.10
        finals = [plan for plan in plans if plan.key.arch == arch and not plan.key.preview]
        assert [tuple(project.upstream_version for project in plan.projects) for plan in finals] == wanted
    rebuilt = [ReleaseTag.parse(deleted).key] if deleted else []
    assert [plan.key for plan in plans if plan.revision > 1] == rebuilt
    _previews_are_weekly([plan.key for plan in plans if plan.key.preview and plan.key.arch == "gfx906"])
    _the_nightly_is_copied_once_and_outlives_amds(hub, plans)
    titles = [issue.title for issue in hub.issues]
    assert len(titles) == len(set(titles))
    failed = {ReleaseTag.parse(run.title).key.undated for run in hub.runs if run.conclusion != "success"}
    markers = [FailureMarker.read(issue.body) for issue in hub.issues]
    assert {marker.build.key.undated for marker in markers if marker} == failed
    assert len(failed) >= 5
    notices = {
        "ROCm 7.14 is out",
        "ROCm 10.0 is out",
        "AMD's nightlies for gfx906 have reached ROCm 10.4",
        "Nothing new is built for gfx1030, Python 3.10, ROCm 7.2",
    }
    assert notices <= set(titles)
    assert not [issue.title for issue in hub.issues if issue.open and FailureMarker.read(issue.body)]
    assert hub.workflows[WATCH_WORKFLOW] == "active"
    assert {path for _, path, _ in hub.commits} == {"README.md"}
    # For benchmarks/watch_cost.py.
    quiet = max(later[0] - earlier[0] for earlier, later in pairwise(hub.commits))
    hours = [lag / timedelta(hours=1) for lag in dispatch_lags(sim).values()]
    counts = sim.happened | Counter(runs=len(hub.runs), commits=len(hub.commits))
    record_property("year", json.dumps({"lag_hours": hours, "longest_quiet_days": quiet.days, **counts}))


@pytest.mark.parametrize("seed", seeds(20, in_ci=3))
def test_after_any_history_every_wanted_build_is_published_or_has_an_open_issue(sim, hub, world):
    chance, day = sim.chance, sorted(about["uploaded"] for about in RELEASES["torch"].values())[-5]
    world.release_until(day)
    world.configure(publish={"pages": False})

    def release_torch():
        nonlocal day
        later = [about["uploaded"] for about in RELEASES["torch"].values() if about["uploaded"] > day]
        last, day = day, min(later, default=day)
        for name in chance.choice([list(RELEASES), list(RELEASES), ["torch"]]):  # a companion may never come
            getattr(world, name).add(
                *(f"v{v}" for v, it in RELEASES[name].items() if last < it["uploaded"] <= day)
            )

    def reconfigure():
        pythons = chance.sample(["3.10", "3.12", "3.13"], chance.randint(1, 2))
        first = {"python": pythons, "env": {"TRY": str(chance.randrange(2))}}
        targets = [first, {"arch": "gfx1010"}] if chance.randrange(2) else [first]
        world.configure(*targets, publish={"pages": False})

    def cancel():
        for dispatch in sim.runner.waiting:
            sim.runner.is_lost(dispatch, "cancelled")

    def outage():
        sim.start_outage(chance.choice(list(OUTAGES)), chance.randint(1, 12))

    def break_or_mend():
        sim.broken ^= {chance.choice(["gfx906", "gfx1010"])}

    def delete_a_release():
        sim.edit_a_release(delete=True)

    events = [release_torch, reconfigure, cancel, outage, break_or_mend, delete_a_release, sim.edit_an_issue]
    for _ in range(12):
        chance.choice(events)()
        sim.changed(world.torch, world.torchvision, world.torchaudio)
        for _ in range(chance.randint(1, 8)):
            sim.tick()
    # A person who closes a notice has seen it.
    dismissed = [issue for issue in hub.issues if not issue.open and '"resolved"' not in issue.body]
    sim.healthy, sim.outages = True, {}
    sim.jump_to(max(noon(date.fromisoformat(day)), now()) + 14 * DAY)
    for _ in range(3 * DAY // TICK):
        sim.tick()
    sim.watch()

    assert sim.builds
    for build in sim.builds:
        if build["state"] == "published":
            assert hub.published(build["tag"])
            continue
        stalled = f"Nothing new is built for {build['arch']}, Python {build['python']},"
        notices = [i for i in hub.issues if i.title.startswith(stalled) and (i.open or i in dismissed)]
        failures = [i for i in hub.issues if i.open and build["url"] == f"{hub.web}/issues/{i.number}"]
        assert notices or failures, build
        # Only a fault of the recipe may outlast the healthy days.
        assert not any(FailureMarker.read(issue.body).transient for issue in failures), build


def _the_nightly_is_copied_once_and_outlives_amds(hub, plans):
    (copy,) = [release for release in hub.releases if release not in hub.builds]
    first, *later = [plan for plan in plans if plan.key.arch == "gfx906"]
    assert (first.toolchain.rocm, first.reused_runtime) == (NIGHTLY, None)
    assert {plan.reused_runtime.tag for plan in later} == {copy.tag}
    assert hub.published(str(later[-1].tag)).published_at > noon(NIGHTLY_EXPIRES)


def _previews_are_weekly(keys):
    assert {key.torch[:4] for key in keys} == {"2.15", "2.16"}  # before these, vision pinned an older torch
    for earlier, later in pairwise(keys):
        assert (later.branch_date - earlier.branch_date).days >= 7
