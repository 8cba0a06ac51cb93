"""Decides what a failed request means: its message, its remedy, and whether and when to try again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from relbot import console, text
from relbot.errors import RemoteError

T = TypeVar("T")

_UNTIMED_LIMIT = 60  # seconds; GitHub's advice for a limit that names no time
_REMEDIES = {
    401: "Set GITHUB_TOKEN to a token that has not expired, or run `gh auth login`.",
    403: "Give the token that permission: contents, issues or actions, with write access to change them.",
    404: "Check the repository's name. A private one needs GITHUB_TOKEN, with access to it.",
}


class ApiError(RemoteError):
    """A request to GitHub failed. `status` is 0 when no usable reply came."""

    def __init__(self, message: str, remedy: str, status: int = 0, detail: str = "") -> None:
        super().__init__(message, remedy)
        self.status = status
        self.detail = detail

    @property
    def transient(self) -> bool:
        """Whether the request is worth another try. It may have taken effect all the same."""
        return self.status in (0, 408) or self.status >= 500


class RateLimitError(ApiError):
    """A rate limit stopped the request, which had no effect. `wait` is None if GitHub named no time."""

    def __init__(self, what: str, status: int, wait: float | None) -> None:
        when = f"in {wait / 60:.0f} minutes" if wait and wait > 90 else "in a few minutes"
        remedy = f"Try again {when}. Without GITHUB_TOKEN the limit is 60 requests an hour."
        super().__init__(f"Cannot {what}: GitHub's rate limit is reached.", remedy, status)
        self.wait = wait

    @property
    def transient(self) -> bool:
        return True


def refusal(what: str, status: int, headers: Mapping[str, str], body: object) -> ApiError:
    headers = {name.lower(): value for name, value in headers.items()}
    detail = _detail(body)
    if status in (403, 429):
        if headers.get("retry-after", "").isdecimal():
            return RateLimitError(what, status, int(headers["retry-after"]))
        if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
            return RateLimitError(what, status, max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1)
        if status == 429 or "rate limit" in detail.lower():
            return RateLimitError(what, status, None)
    remedy = "Run the same command again later." if status >= 500 else "Correct that, then run it again."
    message = f"Cannot {what}: GitHub answered {status}{f' ({detail})' if detail else ''}."
    return ApiError(message, _REMEDIES.get(status, remedy), status, detail)


def no_reply(what: str, problem: Exception) -> ApiError:
    import requests

    if isinstance(problem, requests.exceptions.SSLError):
        reason = "GitHub's certificate was not accepted"
    elif isinstance(problem, requests.Timeout) or "timed out" in str(problem):
        reason = "GitHub did not answer in time"
    elif isinstance(problem, ValueError):
        reason = "GitHub's reply made no sense"
    else:
        reason = "the connection to GitHub failed"
    return ApiError(f"Cannot {what}: {reason}.", "Check the network and GITHUB_API_URL, then run it again.")


def pause(seconds: float) -> None:
    time.sleep(seconds)


@dataclass(frozen=True)
class RetryPolicy:
    """How often and how long a request is tried again."""

    delays: tuple[float, ...]  # before the second try, the third ...
    longest_wait: float  # for a rate limit

    def retry(self, attempt: Callable[[], T], only: type[ApiError] = ApiError) -> T:
        """Repeats `attempt`, which must be safe to repeat, while it fails for a transient reason."""
        for count, delay in enumerate(self.delays):
            try:
                return attempt()
            except only as problem:
                if isinstance(problem, RateLimitError):
                    delay = _UNTIMED_LIMIT * 2**count if problem.wait is None else problem.wait
                if not problem.transient or delay > self.longest_wait:
                    raise
                console.log(f"{problem.message} Trying again in {max(delay, 1):.0f} s.")
                pause(delay)
        return attempt()


BRIEF = RetryPolicy((0.25, 0.75, 2), 120)
# For the end of a build that took hours, with nobody there to try again. A quota lasts an hour.
PERSISTENT = RetryPolicy((1, 2, 5, 15, 30, 60), 3700)


def _detail(body: object) -> str:
    if not isinstance(body, dict):
        return ""
    parts = [body.get("message")]
    errors = body.get("errors")
    if not isinstance(errors, list):
        errors = [errors]
    for error in errors:
        if isinstance(error, dict):
            error = error.get("message") or f"{error.get('field')} {error.get('code')}"
        parts.append(error)
    return text.shorten(text.one_line(": ".join(str(part) for part in parts if part)), 400)
