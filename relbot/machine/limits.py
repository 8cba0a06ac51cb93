"""The cores and memory that this process may really use, and the jobs that fit in them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from relbot import host
from relbot.machine import sysroot

GB = 1 << 30
# PyTorch peaks at 16 to 20 GB with 10 jobs, and a machine with 16 GB manages 6.
MEMORY_PER_JOB = 2.25 * GB


@dataclass(frozen=True)
class Limits:
    cores: int
    memory: int  # bytes that are free, or can be freed
    swap: int = 0

    @property
    def jobs(self) -> int:
        return self.processes(MEMORY_PER_JOB)

    def processes(self, memory_each: float) -> int:
        """How many fit into the cores and the memory, and at least one."""
        return max(1, min(self.cores, int(self.memory / memory_each)))


def measure(root: Path | None = None) -> Limits:
    root = sysroot.resolve(root)
    memory = [psutil.virtual_memory().available, *_memory_left(root)]
    cores = [host.usable_cores(), *_core_quotas(root)]
    return Limits(max(1, min(cores)), max(0, min(memory)), _free_swap())


def _free_swap() -> int:
    try:
        return psutil.swap_memory().free
    except (RuntimeError, OSError):  # Windows tells it through performance counters, which may be off
        return 0


def _memory_left(root: Path) -> Iterator[int]:
    files = [(name, "memory.current") for name in ("memory.max", "memory.high")]
    files.append(("memory.limit_in_bytes", "memory.usage_in_bytes"))
    for group in _groups(root, "memory"):
        for limit_file, usage_file in files:
            limit, usage = sysroot.read(group / limit_file), sysroot.read(group / usage_file)
            if limit.isdigit():
                yield int(limit) - max(0, int(usage or 0) - _file_cache(group))


def _file_cache(group: Path) -> int:
    """Counted as used, but given up on demand."""
    stat = dict(line.split(" ", 1) for line in sysroot.read(group / "memory.stat").splitlines())
    return sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in ("active_file", "inactive_file"))


def _core_quotas(root: Path) -> Iterator[int]:
    for group in _groups(root, "cpu"):
        older = [sysroot.read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota = sysroot.read(group / "cpu.max").split() or older
        if len(quota) == 2 and all(map(str.isdigit, quota)):
            yield math.ceil(int(quota[0]) / int(quota[1]))


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control group and those above it, in both of the kernel's layouts."""
    for line in sysroot.read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = root / "sys/fs/cgroup" / (controller if controllers else "")
            own = Path(path.lstrip("/"))
            yield from (top / group for group in (own, *own.parents))
