"""The code that runs inside the environment under test, one task to a process.

It is copied there, so it imports nothing from relbot and works in Python 3.9.
"""


class CheckFailed(Exception):
    """A finding of the probe's own, which needs no traceback."""
