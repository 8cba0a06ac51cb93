"""Things that the maintainer is told once: a closed notice is never opened again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from relbot import console
from relbot.errors import RemoteError
from relbot.model.markers import NoticeMarker
from relbot.model.names import WATCH_WORKFLOW
from relbot.model.spelling import LATEST, series
from relbot.planning import schedule
from relbot.planning.planner import Planner
from relbot.planning.toolchains import has_fixed_rocm
from relbot.stores.base import IssuesDisabledError, Schedule, Store

_SCHEDULE = "schedule-"


@dataclass(frozen=True)
class Notice:
    id: str
    title: str
    body: str


def new_rocm(planner: Planner) -> list[Notice]:
    fixed = [t for t in planner.configured if t.rocm and t.rocm != LATEST and has_fixed_rocm(t)]
    try:
        versions = planner.upstream.rocm_versions() if fixed else []
    except RemoteError as fault:  # these targets need no look-up to be built
        console.warn(f"{fault.message} A new ROCm would go unnoticed.")
        return []
    if not versions:
        return []
    newest = series(versions[0])
    current = {t.archs for t in planner.configured if t.rocm_series in (newest, LATEST)}
    behind = [t for t in fixed if t.archs not in current and Version(t.rocm_series or "0") < Version(newest)]
    if not behind:
        return []
    rows = "\n".join(dict.fromkeys(f"- `{target.arch}` on ROCm {target.rocm}" for target in behind))
    body = (
        f"These targets have a fixed ROCm, so relbot goes on building them as before:\n\n{rows}\n\n"
        f'To move one, install ROCm {newest} on its runner (or name its image) and write `rocm: "{newest}"`. '
        "With `toolchain: pip` and `rocm: latest`, a new ROCm needs no visit to the runner.\n\n"
        "To stay, close this issue."
    )
    return [Notice(f"rocm-{newest}", f"ROCm {newest} is out", body)]


def idle_schedule(state: Schedule, today: date) -> list[Notice]:
    if not schedule.is_at_risk(state, today):
        return []
    day = schedule.switch_off_day(state)
    body = (
        "GitHub switches off the schedules of a public repository after 60 days without activity, and "
        f"the last commit here was on {state.last_commit.date()}. Nothing would then be built by itself.\n\n"
        "- Any commit starts the 60 days again.\n"
        f"- `gh workflow enable {WATCH_WORKFLOW}` switches the watch back on afterwards.\n"
        "- `relbot watch --on-github` in the cron of any machine does that by itself, and is the sure route."
    )
    return [Notice(f"{_SCHEDULE}{day}", f"GitHub may switch off relbot's watch on {day}", body)]


def tell(store: Store, notices: Sequence[Notice], *, dry_run: bool = False) -> None:
    try:
        issues = store.issues(NoticeMarker.LABEL, closed_too=True)
    except IssuesDisabledError:
        for notice in notices:
            console.warn(notice.title)
            console.add_summary(f"## {notice.title}\n\n{notice.body}\n")
        return
    told = {marker.id: issue for issue in issues if (marker := NoticeMarker.read(issue.body))}
    for notice in notices:
        if notice.id in told:
            continue
        console.log(f"{'Would tell' if dry_run else 'Telling'} the maintainer: {notice.title}.")
        if not dry_run:
            body = f"{NoticeMarker(id=notice.id).line()}\n\n{notice.body}\n"
            store.open_issue(NoticeMarker.LABEL, notice.title, body)
    current = {notice.id for notice in notices}
    for name, issue in told.items():
        if issue.open and name.startswith(_SCHEDULE) and name not in current and not dry_run:
            store.edit_issue(issue.number, title=issue.title, body=issue.body, open=False)
