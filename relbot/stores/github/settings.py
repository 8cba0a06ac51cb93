"""Reads and changes a repository's settings and runners.

Most need an administrator's token, which no workflow has.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from relbot.stores.github.client import Client, Json

if TYPE_CHECKING:
    from github.Repository import Repository

_PERMISSIONS = "/actions/permissions"
_APPROVAL = f"{_PERMISSIONS}/fork-pr-contributor-approval"
_APPROVE_ALL = "all_external_contributors"
_PAGES_FROM_ACTIONS = "workflow"


@dataclass(frozen=True)
class Runner:
    name: str
    labels: frozenset[str]  # in lower case, as GitHub compares them
    online: bool


class GitHubSettings:
    """One repository's settings. Reading one that the token may not read raises RemoteError."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.url = client.location.url

    @property
    def default_branch(self) -> str:
        return str(self._client.repository["default_branch"])

    @property
    def public(self) -> bool:
        return not self._client.repository["private"]

    @property
    def in_organisation(self) -> bool:
        return bool(self._client.repository["owner"]["type"] == "Organization")

    def runners(self) -> list[Runner]:
        """Lists the repository's own runners, without those that its organisation shares with it."""
        listed = self._client.items("list the runners", "/actions/runners", "runners")
        return [_runner(item) for item in listed]

    def workflow_state(self, name: str) -> str:
        """Returns a workflow's state, such as disabled_fork; "missing" if the default branch lacks it."""
        workflow = self._client.find(f"read the workflow {name}", f"/actions/workflows/{name}")
        return str(workflow["state"]) if workflow and workflow["state"] != "deleted" else "missing"

    def enable_workflow(self, name: str) -> None:
        self._change(f"switch on {name}", "PUT", f"/actions/workflows/{name}/enable")

    def allowed_actions(self) -> str | None:
        """Returns which actions may run: all, local_only or selected. None if Actions is switched off."""
        permissions = self._client.get("read the settings of Actions", _PERMISSIONS)
        return str(permissions.get("allowed_actions", "all")) if permissions["enabled"] else None

    def enable_actions(self) -> None:
        self._change("switch Actions on", "PUT", _PERMISSIONS, {"enabled": True})

    def has_issues(self) -> bool:
        return bool(self._client.repository["has_issues"])

    def enable_issues(self) -> None:
        self._change("switch issues on", "PATCH", "", {"has_issues": True})

    def has_pages(self) -> bool:
        return bool(self._client.repository.get("has_pages"))

    def pages_come_from_actions(self) -> bool:
        return (
            self._client.get("read the settings of Pages", "/pages").get("build_type") == _PAGES_FROM_ACTIONS
        )

    def serve_pages_from_actions(self) -> None:
        method = "PUT" if self.has_pages() else "POST"
        self._change("set up Pages", method, "/pages", {"build_type": _PAGES_FROM_ACTIONS})

    def approves_every_outsider(self) -> bool:
        """Whether each pull request from outside needs approval before its workflows run."""
        policy = self._client.get("read which pull requests need approval", _APPROVAL)
        return bool(policy["approval_policy"] == _APPROVE_ALL)

    def approve_every_outsider(self) -> None:
        self._change("require approval of pull requests", "PUT", _APPROVAL, {"approval_policy": _APPROVE_ALL})

    def _change(self, what: str, method: str, path: str, body: Json | None = None) -> None:
        # PyGithub lacks most of these calls, and its own `enable` turns every refusal into False.
        def send(repo: "Repository") -> None:
            repo.requester.requestJsonAndCheck(method, repo.url + path, input=body)

        self._client.write(what, send)


def _runner(item: Json) -> Runner:
    labels = frozenset(label["name"].lower() for label in item["labels"])
    return Runner(item["name"], labels, item["status"] == "online")
