"""Each way in which a release on GitHub goes wrong."""

import dataclasses

import pytest

from relbot.errors import CheckError, RemoteError, UsageError
from relbot.stores.github import client
from tests.support.github_standin import READ_TOKEN
from tests.support.stores import FILES, TAG, WHEEL, new_release


@pytest.fixture
def release(tmp_path):
    return new_release(tmp_path / "ours")


def assert_one_whole_release(hub, files=FILES):
    (only,) = [release for release in hub.releases if release.tag == TAG]
    assert (only.draft, only.files) == (False, files)
    assert {asset.state for asset in only.assets} == {"uploaded"}
    assert TAG in hub.tags


def uploads(hub):
    return [request for request in hub.requests if "name" in request.query]


def test_a_publish_takes_few_requests_and_names_no_commit(hub, release):
    hub.store().publish(release)
    assert_one_whole_release(hub)
    assert len(hub.requests) == 6 + len(FILES)
    assert not any("target_commitish" in (request.json or {}) for request in hub.requests)


@pytest.mark.parametrize("fault", ["half-upload", "corrupt-upload"])
def test_a_broken_upload_is_deleted_and_sent_again(hub, release, fault):
    hub.fail(fault, "POST", "/assets$", times=2)
    hub.store().publish(release)
    assert_one_whole_release(hub)
    assert [request.query["name"] for request in uploads(hub)].count(WHEEL) == 3


@pytest.mark.parametrize("digests", [True, False])
def test_an_upload_that_arrived_is_not_sent_again(hub, release, digests):
    hub.digests = digests
    hub.fail("502-after", "POST", "/assets$")
    hub.store().publish(release)
    assert_one_whole_release(hub)
    assert len(uploads(hub)) == len(FILES)


def test_an_upload_that_is_recorded_late_is_recovered(hub, release):
    def arrive_late(request):
        if "name" in request.query and len(uploads(hub)) == 1:
            hub.drafts[0].assets.append(dataclasses.replace(uploads(hub)[0].upload, name=WHEEL))

    hub.before_request = arrive_late
    hub.fail("drop", "POST", "/assets$")
    hub.store().publish(release)
    assert_one_whole_release(hub)
    assert uploads(hub)[1].reply.status == 422


@pytest.mark.parametrize("size", [10, 32 << 20], ids=["waiting for the reply", "sending"])
def test_a_stalled_upload_times_out_and_is_sent_again(hub, tmp_path, monkeypatch, size):
    def be_patient_again(request):
        if uploads(hub):
            monkeypatch.setattr(client, "UPLOAD_TIMEOUT", (60, 60))

    monkeypatch.setattr(client, "UPLOAD_TIMEOUT", (0.3, 0.3))
    hub.before_request = be_patient_again
    hub.fail("stall", "POST", "/assets$")
    hub.store().publish(new_release(tmp_path, files={WHEEL: bytes(size)}))
    assert [asset.size for asset in hub.published(TAG).assets] == [size]
    assert [request.fault for request in uploads(hub)] == ["stall", None]


def test_an_upload_that_never_works_leaves_no_draft(hub, release):
    hub.fail("half-upload", "POST", "/assets$", times=99)
    with pytest.raises(RemoteError, match="Cannot upload torch"):
        hub.store().publish(release)
    assert (hub.releases, hub.tags) == ([], set())


def test_a_renamed_asset_stops_the_release(hub, release):
    hub.rename_asset = lambda name: name.replace("+", ".")
    with pytest.raises(RemoteError, match="renamed"):
        hub.store().publish(release)
    assert (hub.releases, hub.tags) == ([], set())


def test_a_draft_that_lost_an_asset_is_not_published(hub, release):
    hub.before_request = lambda request: (
        request.query.get("name") == "SHA256SUMS" and hub.drafts[0].assets.clear()
    )
    with pytest.raises(RemoteError, match="does not hold"):
        hub.store().publish(release)
    assert hub.releases == []


def test_two_gibibytes_are_refused_before_any_request(hub, release):
    with release.files[0].open("wb") as file:
        file.truncate(2 << 30)
    for call in (hub.store().publish, hub.store().check_publishing):
        with pytest.raises(CheckError, match=r"(?s)under 2 GiB.*--store DIR"):
            call(release)
    assert hub.requests == []
    with release.files[0].open("wb") as file:
        file.truncate((2 << 30) - 1)
    hub.store().check_publishing(release)


def test_stale_drafts_go_and_other_drafts_stay_among_1200_releases(hub, release):
    for number in range(1200):
        hub.add_release(f"torch-old-{number}")
    for _ in range(2):
        hub.add_release(TAG, {WHEEL: b"stale"}, draft=True)
    others = [hub.add_release(f"v{number}", draft=True) for number in range(100)]
    hub.store().publish(release)
    assert_one_whole_release(hub)
    assert hub.drafts == others
    assert len(hub.requests) <= 12
    hub.requests.clear()
    assert len(hub.store().tags()) == 1201
    assert len(hub.requests) == 1
    assert hub.store().release("torch-old-0")
    del hub.requests[0]  # checking 1,201 refs against the description is slow


@pytest.mark.parametrize("immutable", [False, True])
@pytest.mark.parametrize("moment", range(5 + len(FILES)))
def test_a_rival_with_other_bytes_at_any_moment_leaves_one_whole_release(
    hub, release, tmp_path, moment, immutable
):
    theirs = dict.fromkeys(FILES, b"theirs")
    results = []

    def rival(request):
        if len(hub.requests) == moment:
            hub.before_request = lambda request: None
            results.append(hub.store().publish(new_release(tmp_path / "theirs", files=theirs, body="Theirs")))

    # Python 3.11's cached_property has one lock a class, so the rival must not start inside that read.
    ours = hub.store()
    ours.release(TAG)
    hub.requests.clear()
    hub.immutable, hub.before_request = immutable, rival
    results.append(ours.publish(release))
    assert results[0] == results[1]
    assert_one_whole_release(hub, theirs if results[0].body == "Theirs" else FILES)


def test_a_rival_that_wins_and_dies_has_both_drafts_settled(hub, release):
    rival = dataclasses.replace(release, last_check=lambda: hub.add_release(TAG, {WHEEL: b"theirs"}))
    hub.store().publish(rival)
    assert_one_whole_release(hub, {WHEEL: b"theirs"})


def test_the_spent_tag_of_a_deleted_immutable_release_is_explained(hub, release):
    hub.spent_tags.add(TAG)
    with pytest.raises(RemoteError, match="spends its tag"):
        hub.store().publish(release)
    assert hub.releases == []


def test_latest_moves_only_when_asked(hub, tmp_path):
    store = hub.store()
    for tag, latest, prerelease in [
        ("torch2", True, False),
        ("torch1", False, False),
        ("torch3", True, True),
    ]:
        store.publish(new_release(tmp_path, tag, latest=latest, prerelease=prerelease))
    for tag in ("torch1", "torch2", "torch3"):
        store.edit_notes(tag, "Title", "Notes")
        assert hub.latest.tag == "torch2"


def test_overlong_notes_are_cut(hub, tmp_path):
    assert len(hub.store().publish(new_release(tmp_path, body="x" * 200_000)).body) == 125_000


@pytest.mark.parametrize("method", ["publish", "check_publishing"])
def test_a_token_that_cannot_publish_is_named(hub, release, monkeypatch, method):
    monkeypatch.setenv("GITHUB_TOKEN", READ_TOKEN)
    with pytest.raises(RemoteError, match="contents: write"):
        getattr(hub.store(), method)(release)
    monkeypatch.delenv("GITHUB_TOKEN")
    with pytest.raises(UsageError, match="without a token"):
        getattr(hub.store(), method)(release)
    assert hub.releases == []
