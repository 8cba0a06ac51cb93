import pytest

from relbot.errors import RemoteError
from relbot.stores.base import IssuesDisabledError
from tests.support.github_standin import FAULTS
from tests.support.github_standin.state import BOT, Comment


def test_only_the_bot_and_maintainers_count(hub):
    for author in ("stranger", BOT, "contributor", "acme", "github-actions", "collaborator"):
        hub.add_issue(author, "<!-- marker -->", ["relbot"], author=author)
    hub.add_issue("a pull request", "<!-- marker -->", ["relbot"], pull_request=True)
    assert [issue.title for issue in hub.store().issues("relbot")] == [BOT, "acme", "collaborator"]


def test_a_flood_of_strangers_does_not_hide_an_issue(hub):
    hub.add_issue("Ours", "One\r\nTwo", ["relbot"])
    for _ in range(101):
        hub.add_issue("Ours", "One\r\nTwo", ["relbot"], author="stranger")
    assert [(issue.number, issue.body) for issue in hub.store().issues("relbot")] == [(1, "One\nTwo")]


def test_a_strangers_copy_stands_in_for_neither_an_issue_nor_a_comment(hub):
    hub.add_issue("Title", "Body", ["relbot"], author="stranger")
    hub.fail("500", "POST")
    assert hub.store().open_issue("relbot", "Title", "Body").number == 2
    hub.issues[1].comments.append(Comment("Fixed", author="stranger"))
    hub.store().comment(2, "Fixed")
    assert [comment.author for comment in hub.issues[1].comments] == ["stranger", BOT]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_request_doubles_nothing(hub, fault):
    def report():
        store = hub.store()
        issue = store.open_issue("relbot", "Title", "Body")
        store.comment(issue.number, "Fixed")
        store.edit_issue(issue.number, title="Title", body="Done", open=False)

    report()
    for position in range(len(hub.requests)):
        hub.issues.clear()
        hub.fail(fault, at=position)
        report()
        assert [(issue.body, issue.open, len(issue.comments)) for issue in hub.issues] == [("Done", False, 1)]


def test_issues_switched_off(hub):
    hub.has_issues = False
    hub.add_issue("A pull request", "", ["relbot"], pull_request=True)
    with pytest.raises(IssuesDisabledError):
        hub.store().issues("relbot")
    with pytest.raises(IssuesDisabledError):
        hub.store().open_issue("relbot", "Title", "Body")


def test_a_deleted_issue_does_not_mean_that_issues_are_off(hub):
    hub.fail("410", "PATCH")
    with pytest.raises(RemoteError) as raised:
        hub.store().edit_issue(1, title="Title", body="Body", open=True)
    assert not isinstance(raised.value, IssuesDisabledError)


def test_a_dropped_label_is_an_error(hub):
    hub.keeps_labels = False
    with pytest.raises(RemoteError, match="dropped the label"):
        hub.store().open_issue("relbot", "Title", "Body")
    assert len(hub.issues) == 1


def test_limits_on_length(hub):
    assert len(hub.store().open_issue("relbot", "x" * 300, "x" * 65_536).title) == 256
    with pytest.raises(RemoteError, match="65,536"):
        hub.store().open_issue("relbot", "Title", "x" * 65_537)
