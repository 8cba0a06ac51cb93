"""Why torch sees no GPU in WSL, where ROCm reaches Windows' driver through a bridge library."""

from collections.abc import Iterator

from packaging.version import Version

from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import Finding
from relbot.machine.gpus import WSL_ADVICE

_DETECTION = "HSA_ENABLE_DXG_DETECTION"
_DETECTS_BY_DEFAULT = Version("7.13")


def bridge(facts: Facts) -> Iterator[Finding]:
    if not facts.in_wsl:
        return
    if facts.access_problem:
        cause, _, fix = facts.access_problem.partition(". ")
        yield Finding("no-gpu-access", f"{cause}.", fix)
    elif facts.trial.devices == ():
        steps = " ".join([*_steps(facts), WSL_ADVICE])
        yield Finding("gpu-not-seen", "This is WSL, and torch imports but sees no GPU.", steps)


def _steps(facts: Facts) -> Iterator[str]:
    series, setting = facts.rocm_series, facts.variables.get(_DETECTION)
    if setting == "0" or (setting != "1" and series and Version(series) < _DETECTS_BY_DEFAULT):
        yield f"Run `export {_DETECTION}=1`, without which this ROCm does not look for the bridge."
    if facts.torch and facts.torch.runtime == "bundled":
        for library in sorted(facts.torch.folder.glob("lib/libhsa-runtime64.so*")):
            yield f"torch's own {library} cannot use /dev/dxg: move it away, so that WSL's is loaded."
