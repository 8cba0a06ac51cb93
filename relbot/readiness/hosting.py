"""What GitHub must have for a release: Actions, both workflows, runners, issues, Pages and approval."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from relbot.config.targets import BuildTarget
from relbot.errors import RemoteError
from relbot.model.names import BUILD_WORKFLOW, WATCH_WORKFLOW
from relbot.readiness.findings import Repair, SetupFinding
from relbot.stores.github.faults import ApiError
from relbot.stores.github.settings import GitHubSettings

_HOSTED_LABELS = ("ubuntu-", "windows-", "macos-")


def examine(settings: GitHubSettings, targets: Sequence[BuildTarget], *, pages: bool) -> list[SetupFinding]:
    found = _or_unknown("actions-off", f"{settings.url}/settings/actions", partial(_actions, settings))
    for name in (BUILD_WORKFLOW, WATCH_WORKFLOW):
        found += _or_unknown("workflow-off", f"{settings.url}/actions", partial(_workflow, settings, name))
    found += runners(settings, targets)
    found += _issues(settings)
    if pages:
        found += _or_unknown("pages-off", f"{settings.url}/settings/pages", partial(_pages, settings))
    if settings.public:
        page = f"{settings.url}/settings/actions"
        found += _or_unknown("pull-request-approval", page, partial(_approval, settings))
    return found


def runners(settings: GitHubSettings, targets: Sequence[BuildTarget]) -> list[SetupFinding]:
    """Each set of labels that the targets need and no runner online has."""
    page = f"{settings.url}/settings/actions/runners"
    return _or_unknown("no-runner", page, partial(_runners, settings, targets))


def _or_unknown(name: str, page: str, look: Callable[[], Iterator[SetupFinding]]) -> list[SetupFinding]:
    try:
        return list(look())
    except RemoteError as fault:
        forbidden = isinstance(fault, ApiError) and not fault.transient
        other_way = "run this with an administrator's token" if forbidden else "try again later"
        return [SetupFinding(name, fault.message, f"Look at {page}, or {other_way}.", "unknown")]


def _actions(settings: GitHubSettings) -> Iterator[SetupFinding]:
    allowed, page = settings.allowed_actions(), f"{settings.url}/settings/actions"
    if allowed is None:
        repair = Repair("switch Actions on", settings.enable_actions)
        yield SetupFinding(
            "actions-off", "Actions is switched off.", f"Switch it on at {page}.", repair=repair
        )
    elif allowed != "all":
        yield SetupFinding(
            "actions-restricted",
            "The repository lets only some actions run.",
            f"At {page}, allow GitHub's own actions and astral-sh/setup-uv.",
            "error" if allowed == "local_only" else "unknown",
        )


def _workflow(settings: GitHubSettings, name: str) -> Iterator[SetupFinding]:
    state = settings.workflow_state(name)
    if state == "missing":
        yield SetupFinding(
            "workflow-not-on-github",
            f"GitHub has no workflow {name} on {settings.default_branch}.",
            f"Commit and push .github/. In a fork, also enable workflows at {settings.url}/actions.",
        )
    elif state != "active":
        yield SetupFinding(
            "workflow-off",
            f"{name} is switched off ({state}).",
            f"Switch it on at {settings.url}/actions/workflows/{name}.",
            repair=Repair(f"switch on {name}", partial(settings.enable_workflow, name)),
        )


def _runners(settings: GitHubSettings, targets: Sequence[BuildTarget]) -> Iterator[SetupFinding]:
    needed = {
        labels: target
        for target in targets
        for labels in (target.runs_on, target.test_runs_on if target.settings.gpu_test else target.runs_on)
        if not (len(labels) == 1 and labels[0].startswith(_HOSTED_LABELS))
    }
    registered = settings.runners() if needed else []
    for labels, target in needed.items():
        fitting = [runner for runner in registered if runner.labels >= {label.lower() for label in labels}]
        if any(runner.online for runner in fitting):
            continue
        named = ", ".join(labels)
        if fitting:
            cause = f"The runner with the labels {named} is offline: {fitting[0].name}."
            fix = "Start the machine and its service. GitHub deletes a runner after 14 days offline."
            yield SetupFinding("runner-offline", cause, fix)
        elif settings.in_organisation:
            cause = f"The repository has no runner of its own with the labels {named}."
            fix = f"Unless its organisation shares one: {_how_to_add(target, labels)}"
            yield SetupFinding("no-runner", cause, fix, "warning")
        else:
            cause = f"No runner has the labels {named}, so such a build would wait for 24 hours and fail."
            yield SetupFinding("no-runner", cause, _how_to_add(target, labels))


def _how_to_add(target: BuildTarget, labels: tuple[str, ...]) -> str:
    if target.settings.os == "windows":
        return "Register one under Settings > Actions > Runners."
    custom = target.settings.runs_on or target.settings.test_runs_on
    options = ["--arch", target.arch, *(["--labels", ",".join(labels)] if custom else [])]
    return (
        f"Run `relbot runner {shlex.join(options)} > runner.sh`, then that script on the machine. "
        "For a card that you do not own, dispatch with `--runs-on LABELS --untested`."
    )


def _issues(settings: GitHubSettings) -> Iterator[SetupFinding]:
    if not settings.has_issues():
        yield SetupFinding(
            "issues-off",
            "Issues are switched off, so nobody hears of a failed build.",
            f"Switch them on at {settings.url}/settings.",
            "warning",
            Repair("switch issues on", settings.enable_issues),
        )


def _pages(settings: GitHubSettings) -> Iterator[SetupFinding]:
    fix = f"At {settings.url}/settings/pages set the source to GitHub Actions, or set `publish.pages: false`."
    if not settings.has_pages():
        repair = Repair("switch Pages on, with Actions as its source", settings.serve_pages_from_actions)
        cause = "Pages is switched off, so there is no download page and no pip index."
        yield SetupFinding("pages-off", cause, fix, "warning", repair)
    elif not settings.pages_come_from_actions():
        repair = Repair(
            "make Actions the source of Pages, replacing its site", settings.serve_pages_from_actions
        )
        cause = "Pages is served from a branch, so the watch cannot deploy the download page."
        yield SetupFinding("pages-source", cause, fix, "warning", repair)


def _approval(settings: GitHubSettings) -> Iterator[SetupFinding]:
    if not settings.approves_every_outsider():
        yield SetupFinding(
            "pull-request-approval",
            "A stranger's pull request can run its own workflow on your runner without approval.",
            f"At {settings.url}/settings/actions, require approval for all external contributors.",
            repair=Repair("require approval for all external contributors", settings.approve_every_outsider),
        )
