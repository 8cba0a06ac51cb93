"""GitHub switches a public repository's schedule off after 60 days without a commit."""

from datetime import date, timedelta

from relbot.model.names import WATCH_WORKFLOW
from relbot.stores.base import Schedule

IDLE_LIMIT = timedelta(days=60)
WARNING_TIME = timedelta(days=14)


def switch_off_day(schedule: Schedule) -> date | None:
    return (
        schedule.last_commit.date() + IDLE_LIMIT if schedule.public and schedule.state == "active" else None
    )


def is_at_risk(schedule: Schedule, today: date) -> bool:
    day = switch_off_day(schedule)
    return day is not None and today >= day - WARNING_TIME


def describe(schedule: Schedule) -> str:
    if schedule.state == "missing":
        return f"There is no {WATCH_WORKFLOW} on the default branch. Run `relbot generate`, commit and push."
    if schedule.state != "active":
        return (
            f"The watch is switched off ({schedule.state}), so nothing is built by itself. "
            f"Switch it on with `gh workflow enable {WATCH_WORKFLOW}`."
        )
    if day := switch_off_day(schedule):
        return f"The watch is on. Without a commit, GitHub may switch it off from {day}."
    return "The watch is on."
