import pytest

from relbot.commands import dispatch as command

BUILD = ("dispatch", "--arch", "gfx906", "--python", "3.12")


@pytest.fixture(autouse=True)
def released(world, hub):
    world.release_until()


def test_it_starts_the_newest_release_and_prints_the_run(relbot, hub):
    outcome = relbot(*BUILD)
    [dispatch] = hub.dispatches
    assert (outcome.code, outcome.out) == (0, f"{hub.web}/actions/runs/{dispatch.run.id}\n")
    assert dispatch.inputs["torch"] == "2.16.0"
    assert "The watch is on" in outcome.err


def test_a_running_or_published_build_gets_its_link_instead(relbot, hub, runner):
    started = relbot(*BUILD).out
    assert relbot(*BUILD).out == relbot(*BUILD, "--rebuild").out == started
    runner.passes(hub.dispatches[0])
    assert "/releases/tag/" in relbot(*BUILD).out
    assert len(hub.dispatches) == 1


def test_rebuild_makes_a_new_revision(relbot, hub, runner):
    for flags in [(), ("--rebuild",)]:
        relbot(*BUILD, *flags)
        runner.passes(hub.dispatches[-1])
    assert sorted(tag.split("-")[-2] for tag in hub.tags) == ["r1", "r2"]


def test_a_failed_build_can_be_dispatched_by_hand(relbot, hub, runner):
    relbot(*BUILD)
    runner.fails(hub.dispatches[0])
    relbot(*BUILD)
    runner.passes(hub.dispatches[1])
    assert len(hub.releases) == 1


def test_a_target_missing_from_the_config_gets_the_defaults(relbot, hub):
    outcome = relbot("dispatch", "--arch", "890M", "--python", "cp313", "--torch", "v2.12.1")
    assert hub.dispatches[0].inputs["tag"].startswith("torch2.12.1-rocm7.2-gfx1150-cp313-r1-")
    assert "self-hosted, linux, gfx1150" in outcome.err


def test_an_unsupported_python_starts_nothing(relbot, hub):
    outcome = relbot("dispatch", "--arch", "gfx906", "--python", "3.9")
    assert (outcome.code, hub.dispatches, "not 3.9" in outcome.err) == (2, [], True)


def test_with_upstream_out_of_reach_the_run_chooses(relbot, hub, world):
    world.configure(upstream={"torch": "/gone"})
    assert relbot(*BUILD).code == 0
    assert hub.dispatches[0].inputs == {
        "arch": "gfx906",
        "python": "3.12",
        "torch": "",
        "rocm": "7.2",
        "os": "linux",
    }


def test_a_rehearsal_has_no_tag_and_so_counts_as_no_build(relbot, hub):
    relbot(*BUILD, "--rehearse")
    assert (hub.dispatches[0].inputs["rehearse"], "tag" in hub.dispatches[0].inputs) == ("true", False)


def test_a_dry_run_prints_the_inputs(relbot, hub):
    assert (relbot(*BUILD, "--dry-run").json["torch"], hub.dispatches) == ("2.16.0", [])


def test_a_switched_off_watch_is_shown(relbot, hub):
    hub.workflows["relbot-watch.yml"] = "disabled_inactivity"
    assert "warning: The watch is switched off (disabled_inactivity)" in relbot(*BUILD).err


@pytest.mark.parametrize(("conclusion", "code"), [("success", 0), ("failure", 4), ("cancelled", 4)])
def test_wait_follows_the_run_through_an_outage(relbot, hub, monkeypatch, conclusion, code):
    polls = []

    def move_on(request):
        if request.path.endswith("/jobs"):
            polls.append(request)
            run = hub.dispatches[0].run
            if len(polls) == 1:
                run.add_job("build")
                hub.fail(500, "GET", r"/runs/\d+$", times=8)
            else:
                run.jobs[0].conclusion = conclusion if len(polls) > 2 else None
                run.finish(conclusion)

    monkeypatch.setattr(command, "POLL_SECONDS", 0)
    hub.before_request = move_on
    outcome = relbot(*BUILD, "--wait")
    assert outcome.code == code
    shown = [line for line in outcome.err.splitlines() if line.startswith("build: ")]
    assert shown == ["build: running", f"build: {conclusion}"]
