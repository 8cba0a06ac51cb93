"""Runs the operator gate's cases in processes of their own, and starts another after a crash or a hang."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from relbot.verify.prober import Prober

TIME_LIMIT = 25 * 60  # seconds for all cases. The workflow gives `verify` time for three such runs

Kernel = tuple[str, str, bool]  # an operator's name and type, and whether MIOpen is on


@dataclass(frozen=True)
class Crash:
    case: str
    kernel: Kernel
    overload: str
    detail: str


@dataclass
class CaseRunner:
    prober: Prober
    device: str
    call_timeout: float  # seconds after which one call on the device has hung
    seed: int = 0
    time_limit: float = TIME_LIMIT
    results: dict[str, dict[str, Any]] = field(default_factory=dict)  # by case, as the probe wrote them
    crashes: list[Crash] = field(default_factory=list)  # those that happened twice
    lost: dict[str, str] = field(default_factory=dict)  # why a case has no result
    silence: str = ""  # the sign that the device has stopped answering
    _strikes: Counter[tuple[str, Kernel | None]] = field(default_factory=Counter)
    _started: float = field(default_factory=time.monotonic)

    def run(self, cases: Sequence[str], processes: int = 1) -> None:
        """Runs the cases. Several processes have one thread each, and a single one has all."""
        if not cases:
            return
        folder = Path(tempfile.mkdtemp(dir=self.prober.folder))
        (folder / "cases.json").write_text(json.dumps(list(cases)), encoding="utf-8")
        processes = min(processes, len(cases))
        with ThreadPoolExecutor(processes) as pool:
            try:
                workers = [pool.submit(self._work, folder, f"w{n}", processes > 1) for n in range(processes)]
                reasons = [worker.result() for worker in workers]
            finally:
                (folder / "stop").touch()  # Ctrl-C does not reach the processes
        for path in folder.glob("*.results"):
            whole_lines = path.read_text(encoding="utf-8").split("\n")[:-1]
            self.results.update({result["case"]: result for result in map(json.loads, whole_lines)})
        for case in cases:
            if case not in self.results:
                self.lost.setdefault(case, max(reasons) or "it left no result")

    def _work(self, folder: Path, worker: str, single_thread: bool) -> str:
        """Keeps one process at work until no case is left. Returns the reason if it ends before that."""
        again = ""
        while not (folder / "stop").exists():
            time_left = self._started + self.time_limit - time.monotonic()
            if self.silence:
                return "the GPU stopped answering"
            if time_left <= 0:
                return f"the gate's {self.time_limit / 60:g} minutes were over"
            (folder / f"{worker}.note").write_bytes(b"")
            answer = replace(self.prober, timeout=time_left).ask(
                "cases",
                "run",
                device=self.device,
                folder=folder.name,
                worker=worker,
                first=again,
                seed=self.seed,
                avoid=[crash.kernel for crash in self.crashes],
                threads=1 if single_thread else 0,
                timeout=self.call_timeout,
            )
            if not answer.failure:
                break
            self.silence = self.silence or self.prober.ask("gpu", "responds", device=self.device).failure
            if time.monotonic() >= self._started + self.time_limit:
                continue
            case, call = json.loads((folder / f"{worker}.note").read_bytes().partition(b"\n")[0] or '["", 0]')
            if not case:
                return answer.failure
            hung = (folder / f"{worker}.hang").stat().st_size > 0
            failure = f"hung: no result within {self.call_timeout:g} seconds" if hung else answer.failure
            again = self._after_crash(case, call, failure)
        return ""

    def _after_crash(self, case: str, call: Sequence[Any] | None, failure: str) -> str:
        """Notes a crash, and returns the case if it is to run again.

        One crash is forgiven, since another process's fault may have reset the card. After a second in the
        same operator, the CPU stands in for that operator, so that the rest of the case still runs.
        """
        kernel = (call[0], call[1], call[2]) if call else None
        self.prober.log(f"again     {case}: {f'{call[0]} ' if call else ''}{failure}")
        self._strikes[case, kernel] += 1
        strikes = self._strikes[case, kernel]
        if strikes == 1 and not self.silence:
            return case
        if call and kernel and strikes <= 2:
            self.crashes.append(Crash(case, kernel, call[3], f"For {call[4]}, it {failure}"))
            return case
        self.lost[case] = f"outside the device's kernels, it {failure}"
        return ""
