"""What the routes' notices of a newer ROCm share. relbot never moves a named ROCm itself."""

from collections.abc import Sequence

from packaging.version import Version

from relbot.config.targets import BuildTarget
from relbot.model.spelling import LATEST

STAY = "To stay, close this issue."


def is_news(series: str, target: BuildTarget, configured: Sequence[BuildTarget]) -> bool:
    """Whether no target for the same GPUs is on this series or a later one."""
    asked = [other.rocm_series for other in configured if other.archs == target.archs]
    return all(each != LATEST and Version(each or "0") < Version(series) for each in asked)
