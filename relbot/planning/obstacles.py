"""Reasons not to build that are nobody's mistake."""

from relbot.errors import UsageError


class NotYetError(UsageError):
    """Upstream has not shipped something that the build needs."""


class UnsupportedError(UsageError):
    """Upstream does not support this combination."""
