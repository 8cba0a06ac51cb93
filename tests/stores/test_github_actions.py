from datetime import timedelta

import pytest

from relbot.errors import RemoteError
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.stores.base import Schedule
from tests.support.github_standin import READ_TOKEN
from tests.support.github_standin.state import now
from tests.support.stores import TAG

INPUTS = {"arch": "gfx906", "tag": TAG}


@pytest.fixture
def actions(hub):
    return hub.store().actions


@pytest.mark.parametrize(("recent", "old", "listed"), [(1, 150, 100), (101, 120, 200)])
def test_runs_cover_a_week_and_at_least_a_hundred(hub, actions, recent, old, listed):
    for days in [30] * old + [1] * recent:
        hub.add_run(TAG, created_at=now() - timedelta(days=days))
    assert [run.id for run in actions.runs()] == [run.id for run in reversed(hub.runs)][:listed]
    assert len(hub.requests) == listed // 100
    hub.requests.clear()  # checking hundreds of runs against the description is slow


def test_runs_of_pull_requests_and_other_workflows_are_ignored(hub, actions):
    ours = hub.add_run(TAG, conclusion="failure", attempt=2)
    hub.add_run(TAG, event="pull_request")
    hub.add_run(TAG, workflow=WATCH_WORKFLOW)
    (run,) = actions.runs()
    assert run == actions.run(ours.id)
    assert (run.title, run.finished, run.conclusion, run.attempt) == (TAG, True, "failure", 2)


def test_workflows_that_are_not_pushed_yet(hub, actions):
    hub.workflows.clear()
    assert (actions.runs(), actions.schedule().state) == ([], "missing")
    with pytest.raises(RemoteError, match="relbot generate"):
        actions.dispatch(BUILD_WORKFLOW, INPUTS)


def test_the_schedule(hub, actions):
    hub.workflows[WATCH_WORKFLOW] = "disabled_inactivity"
    hub.last_commit -= timedelta(days=61)
    assert actions.schedule() == Schedule("disabled_inactivity", True, hub.last_commit)


def test_jobs_tell_a_failed_step_from_a_lost_runner_and_from_none(hub, actions):
    run = hub.add_run(TAG)
    run.add_job("failed", "failure", "Build", log=b"text")
    run.add_job("lost", "failure")
    run.add_job("unclaimed", "cancelled", started=False)
    seen = [(job.name, job.failed_step, job.started, actions.job_log(job.id)) for job in actions.jobs(run.id)]
    assert seen == [
        ("failed", "Build", True, b"text"),
        ("lost", None, True, None),
        ("unclaimed", None, False, None),
    ]


@pytest.mark.parametrize(
    "fault", [None, "204", "502-after", "drop-after", "garbage-after", "rate-limit", "quota"]
)
def test_a_dispatch_starts_one_run_whatever_happens_to_the_reply(hub, actions, fault):
    hub.default_branch = "trunk"
    hub.add_run(TAG, conclusion="failure")
    hub.on_dispatch = lambda dispatch: hub.add_run("somebody else's")
    hub.run_details = fault != "204"
    if fault and hub.run_details:
        hub.fail(fault, "POST")
    run = actions.dispatch(BUILD_WORKFLOW, INPUTS)
    (dispatch,) = hub.dispatches
    assert (dispatch.ref, dispatch.inputs) == ("trunk", INPUTS)
    assert (run.id, run.url, run.finished) == (dispatch.run.id, f"{hub.web}/actions/runs/{run.id}", False)


def test_a_dispatch_of_unknown_effect_is_not_sent_again(hub, actions):
    hub.add_run(TAG)
    hub.fail("500", "POST")
    with pytest.raises(RemoteError, match="No new run"):
        actions.dispatch(BUILD_WORKFLOW, INPUTS)
    assert [request.method for request in hub.requests].count("POST") == 1


def test_a_refused_dispatch_gives_githubs_reason(hub, actions, monkeypatch):
    hub.workflow_inputs[BUILD_WORKFLOW] = ["arch"]
    with pytest.raises(RemoteError, match="Unexpected inputs"):
        actions.dispatch(BUILD_WORKFLOW, INPUTS)
    monkeypatch.setenv("GITHUB_TOKEN", READ_TOKEN)
    with pytest.raises(RemoteError, match="actions: write"):
        hub.store().actions.dispatch(BUILD_WORKFLOW, INPUTS)
