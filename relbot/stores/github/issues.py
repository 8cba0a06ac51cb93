"""Issues and comments, of which only the bot's and the maintainers' count."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from relbot import text
from relbot.errors import RemoteError
from relbot.stores.base import Issue, IssuesDisabledError
from relbot.stores.github.client import Client, Json
from relbot.stores.github.faults import ApiError

if TYPE_CHECKING:
    from github.Repository import Repository

MAX_TITLE = 256
MAX_BODY = 65_536
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


def list_issues(client: Client, label: str, closed_too: bool) -> list[Issue]:
    with _switched_on(client):
        # Never by search, which lags behind writes.
        listed = client.items(
            "list the issues", "/issues", labels=label, state="all" if closed_too else "open"
        )
    issues = [item for item in listed if "pull_request" not in item]
    # With issues off, the list still answers, with pull requests alone.
    if not issues and not client.repository["has_issues"]:
        raise _disabled(client)
    ours = {item["number"]: _issue(item) for item in issues if _trusted(item) and _has_label(item, label)}
    return [ours[number] for number in sorted(ours)]


def open_issue(client: Client, label: str, title: str, body: str) -> Issue:
    title, body = text.shorten(title, MAX_TITLE), _fitted(body)

    def create(repo: "Repository") -> Issue:
        created = repo.create_issue(title, body, labels=[label]).raw_data
        if not _has_label(created, label):
            # relbot would never find it again, and would open another each time.
            raise RemoteError(
                f"GitHub dropped the label '{label}' from {created['html_url']}.",
                "Add the label by hand, and use a token with write access to the repository.",
            )
        return _issue(created)

    def landed() -> Issue | None:
        issues = list_issues(client, label, closed_too=False)
        return next((one for one in issues if _same(one.title, title) and _same(one.body, body)), None)

    with _switched_on(client):
        return client.write("open an issue", create, landed)


def edit_issue(client: Client, number: int, title: str, body: str, open: bool) -> Issue:
    def edit(repo: "Repository") -> Issue:
        issue = repo.get_issue(number)
        issue.edit(text.shorten(title, MAX_TITLE), _fitted(body), state="open" if open else "closed")
        return Issue(number, issue.title, issue.body or "", issue.html_url, issue.state == "open")

    with _switched_on(client):
        return client.write(f"edit issue {number}", edit)


def comment(client: Client, number: int, body: str) -> None:
    body = _fitted(body)

    def present() -> object:
        comments = client.items(f"read issue {number}", f"/issues/{number}/comments")
        return next((one for one in comments if _trusted(one) and _same(one.get("body") or "", body)), None)

    with _switched_on(client):
        if not present():
            what = f"comment on issue {number}"
            client.write(what, lambda repo: repo.get_issue(number).create_comment(body), present)


def _trusted(item: Json) -> bool:
    """Whether the issue's author is trusted.

    Anybody can paste a marker, and an issue form hands out labels. A bot must be installed to write.
    """
    return (item.get("user") or {}).get("type") == "Bot" or item.get("author_association") in _MAINTAINERS


def _has_label(item: Json, label: str) -> bool:
    names = (entry["name"] if isinstance(entry, dict) else entry for entry in item["labels"])
    return label.lower() in (name.lower() for name in names)


def _issue(item: Json) -> Issue:
    body = (item.get("body") or "").replace("\r\n", "\n")  # as GitHub's editor saves it
    return Issue(
        item["number"],
        item["title"],
        body,
        item["html_url"],
        item["state"] == "open",
        bool(item.get("locked")),
    )


def _same(stored: str, sent: str) -> bool:
    return stored.split() == sent.split()


def _fitted(body: str) -> str:
    if len(body) > MAX_BODY:
        # Cutting could open a code fence and let a log's mentions out, so the writer must do it.
        raise RemoteError(f"GitHub takes at most {MAX_BODY:,} characters in an issue.", "Shorten the text.")
    return body


def _disabled(client: Client) -> IssuesDisabledError:
    remedy = "Switch them on under Settings > General > Features."
    return IssuesDisabledError(f"{client.location.slug} has issues switched off.", remedy)


@contextmanager
def _switched_on(client: Client) -> Iterator[None]:
    try:
        yield
    except ApiError as problem:
        # A deleted issue and a retired API version answer 410 too.
        if problem.status == 410 and not client.repository["has_issues"]:
            raise _disabled(client) from None
        raise
