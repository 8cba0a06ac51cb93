"""Lists, starts and reads workflow runs."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from relbot.errors import RemoteError
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.stores.base import Job, Run, Schedule
from relbot.stores.github import faults
from relbot.stores.github.client import PAGE_SIZE, Client, Json
from relbot.stores.github.faults import ApiError, RateLimitError
from relbot.stores.github.settings import GitHubSettings

if TYPE_CHECKING:
    from github.Repository import Repository

_WINDOW = timedelta(days=7)
_MAX_LOG = 64 << 20
_LOOKS = (0.25, 1, 2, 4, 8)  # seconds before each look for a run whose id never came


class GitHubActions:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.settings = GitHubSettings(client)

    def runs(self) -> list[Run]:
        since = datetime.now(UTC) - _WINDOW
        runs: dict[int, Run] = {}  # a run that starts meanwhile pushes another onto two pages
        path = f"/actions/workflows/{BUILD_WORKFLOW}/runs"
        try:
            for page in self._client.pages("list the builds", path, {"per_page": PAGE_SIZE}, "workflow_runs"):
                runs |= {run.id: run for run in _dispatched(page)}
                if not page or (len(runs) >= PAGE_SIZE and _run(page[-1]).created_at < since):
                    break
        except ApiError as problem:
            if not self._is_missing(problem):
                raise
        return sorted(runs.values(), key=lambda run: (run.created_at, run.id), reverse=True)

    def run(self, run_id: int) -> Run:
        return _run(self._client.get(f"read run {run_id}", f"/actions/runs/{run_id}"))

    def jobs(self, run_id: int) -> list[Job]:
        listed = self._client.items(f"list the jobs of run {run_id}", f"/actions/runs/{run_id}/jobs", "jobs")
        return [_job(job) for job in listed]

    def job_log(self, job_id: int) -> bytes | None:
        try:
            return self._client.download(
                f"read the log of job {job_id}", f"/actions/jobs/{job_id}/logs", _MAX_LOG
            )
        except ApiError as problem:
            if problem.status in (404, 410):
                return None
            raise

    def dispatch(self, workflow: str, inputs: Mapping[str, str], branch: str | None = None) -> Run:
        """Starts the workflow once, on `branch` or else the default branch."""
        what = f"start {workflow}"
        self._client.require_token(what)
        branch = branch or self.settings.default_branch
        title = inputs.get("tag", "")

        def start(repo: "Repository") -> Run | None:
            # Without `throw`, PyGithub turns a refusal into False.
            reply = repo.get_workflow(workflow).create_dispatch(
                branch, dict(inputs), throw=True, return_run_details=True
            )
            if isinstance(reply, bool):  # an older server answers 204
                return None
            return Run(reply.id, title, reply.html_url, datetime.now(UTC), finished=False)

        try:
            newest = max((run.id for run in self._recent(workflow)), default=0)
        except ApiError as problem:
            raise _explained(problem, workflow, branch) from None
        reason = f"GitHub took the request to {what}."
        try:
            # Only a rate limit says for certain that nothing started, so nothing else is sent again.
            run = self._client.retries.retry(lambda: self._client.write_once(what, start), RateLimitError)
        except ApiError as problem:
            if isinstance(problem, RateLimitError) or not problem.transient:
                raise _explained(problem, workflow, branch) from None
            run, reason = None, problem.message
        if run := run or self._await_run(workflow, title, newest):
            return run
        page = f"{self._client.location.url}/actions/workflows/{workflow}"
        raise RemoteError(f"{reason} No new run has appeared.", f"Look at {page}; if it has none, try again.")

    def schedule(self) -> Schedule:
        state = self.settings.workflow_state(WATCH_WORKFLOW)
        commits = next(self._client.pages("read the last commit", "/commits", {"per_page": 1}))
        last_commit = datetime.fromisoformat(commits[0]["commit"]["committer"]["date"])
        return Schedule(state, self.settings.public, last_commit)

    def enable(self, workflow: str) -> None:
        self.settings.enable_workflow(workflow)

    def _recent(self, workflow: str) -> list[Run]:
        path = f"/actions/workflows/{workflow}/runs"
        pages = self._client.pages(f"list the runs of {workflow}", path, {"per_page": 30}, "workflow_runs")
        return _dispatched(next(pages))

    def _await_run(self, workflow: str, title: str, after: int) -> Run | None:
        for delay in _LOOKS:
            faults.pause(delay)
            for run in reversed(self._recent(workflow)):
                if run.id > after and title in ("", run.title):
                    return run
        return None

    def _is_missing(self, problem: ApiError) -> bool:
        """Whether the repository is there, but the workflow has not been pushed yet."""
        return problem.status == 404 and bool(self._client.repository)


def _dispatched(page: list[Json]) -> list[Run]:
    # A stranger's pull request can rewrite the workflow, and give its run any title.
    return [_run(item) for item in page if item["event"] == "workflow_dispatch"]


def _run(item: Json) -> Run:
    return Run(
        id=item["id"],
        title=item["display_title"],
        url=item["html_url"],
        created_at=datetime.fromisoformat(item["created_at"]),
        finished=item["status"] == "completed",
        conclusion=item["conclusion"],
        attempt=item.get("run_attempt", 1),
        updated_at=datetime.fromisoformat(item["updated_at"]),
        by_bot=(item.get("actor") or {}).get("type") == "Bot",
        commit=item["head_sha"],
    )


def _job(item: Json) -> Job:
    steps = item.get("steps") or []
    failed = next((step["name"] for step in steps if step["conclusion"] in ("failure", "timed_out")), None)
    runner, queued, ended = item.get("runner_name") or "", item.get("created_at"), item.get("completed_at")
    lasted = (
        datetime.fromisoformat(ended) - datetime.fromisoformat(queued) if queued and ended else timedelta(0)
    )
    return Job(item["id"], item["name"], item["conclusion"], failed, bool(runner or steps), lasted, runner)


def _explained(problem: ApiError, workflow: str, branch: str) -> RemoteError:
    remedies = {
        403: "The token needs `actions: write`, and the repository's policies must let it start workflows.",
        404: f"Run `relbot generate`, then push .github/workflows/{workflow} to {branch}.",
        422: f"Enable the workflow if it is off; else run `relbot generate` and push the result to {branch}.",
    }
    if problem.transient or problem.status not in remedies:
        return problem
    if "No ref found" in problem.detail:
        return RemoteError(problem.message, f"Push the branch {branch} first.")
    return RemoteError(problem.message, remedies[problem.status])
