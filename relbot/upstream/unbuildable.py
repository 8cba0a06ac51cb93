"""The errors that make a wanted build `waiting` or `unsupported`. They are nobody's mistake."""

from relbot.errors import UsageError


class NotYetError(UsageError):
    """Upstream has not shipped something that the build needs."""


class UnsupportedError(UsageError):
    """Upstream does not support this combination."""


class UnservedError(UnsupportedError):
    """AMD's pip indexes do not have the target's ROCm for its GPUs. The message holds the way out."""
