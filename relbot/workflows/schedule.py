"""GitHub rejects a whole workflow for a bad cron line, and the watch would then never run."""

import re
from itertools import pairwise

_SHORTEST_GAP = 5  # minutes
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_FIELDS: tuple[tuple[str, range, tuple[str, ...]], ...] = (
    ("minute", range(60), ()),
    ("hour", range(24), ()),
    ("day", range(1, 32), ()),
    ("month", range(1, 13), _MONTHS),
    ("weekday", range(7), _DAYS),
)
_TERM = re.compile(r"(?:\*|(?P<first>\w{1,3})(?:-(?P<last>\w{1,3}))?)(?:/(?P<step>[1-9]\d?))?", re.ASCII)


def check(cron: str) -> None:
    """Raises a ValueError that holds a message, then a remedy."""
    fields = [_values(text, *field) for text, field in zip(cron.split(), _FIELDS, strict=True)]
    minutes = sorted(fields[0])
    if any(hour + 1 in fields[1] for hour in fields[1]):
        minutes.append(minutes[0] + 60)
    if any(later - earlier < _SHORTEST_GAP for earlier, later in pairwise(minutes)):
        raise ValueError(
            f"'{cron}' is more often than GitHub allows.\nLeave {_SHORTEST_GAP} minutes or more between runs."
        )


def _values(text: str, field: str, allowed: range, names: tuple[str, ...]) -> set[int]:
    wrong = ValueError(
        f"'{text}' is not a cron {field}.\n"
        f"Use *, or {allowed[0]} to {allowed[-1]}, in lists (1,4), ranges (1-4) or steps (*/4)."
    )

    def number(word: str) -> int:
        value = allowed[names.index(word)] if word in names else int(word) if word.isdigit() else -1
        if value not in allowed:
            raise wrong
        return value

    values: set[int] = set()
    for term in text.lower().split(","):
        if not (match := _TERM.fullmatch(term)):
            raise wrong
        first = number(match["first"]) if match["first"] else allowed[0]
        to_the_end = match["step"] or not match["first"]
        last = number(match["last"]) if match["last"] else allowed[-1] if to_the_end else first
        if last < first:
            raise wrong
        values.update(range(first, last + 1, int(match["step"] or 1)))
    return values
