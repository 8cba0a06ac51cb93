"""The whole flow on one machine: build, verify, publish and index all that is due, into a folder store."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from relbot import console
from relbot.building.options import BuildOptions
from relbot.building.pipeline import build as build_wheels
from relbot.config.loading import Repository
from relbot.errors import RelbotError, is_transient
from relbot.flow import selection
from relbot.flow.selection import BuildRequest
from relbot.flow.upkeep import Upkeep
from relbot.model.names import BuildKey
from relbot.model.plan import Plan
from relbot.planning.history import read_history
from relbot.planning.matrix import Matrix, MatrixRow
from relbot.planning.queue import by_priority
from relbot.planning.revisions import revise
from relbot.presentation.site.pipeline import refresh_site
from relbot.publish.pipeline import publish
from relbot.reporting import evidence, watch_notices
from relbot.reporting.attempts import with_config
from relbot.reporting.evidence import Evidence
from relbot.reporting.failures import FailureLog, local_run_name
from relbot.reporting.gate_notices import gate_notices
from relbot.reporting.issue_text import Attempt
from relbot.stores.folder import FolderStore
from relbot.verify.pipeline import verify


@dataclass(frozen=True)
class RunOptions:
    build: BuildOptions  # its `out` is replaced: each build gets a folder in the store
    request: BuildRequest = field(default_factory=BuildRequest)
    retry: bool = False  # also try what a failure or the weekly limit holds
    skip_gpu_test: bool = False
    on_planned: Callable[[list[MatrixRow]], None] = lambda builds: None  # called before the first build


@dataclass(frozen=True)
class RunResult:
    builds: list[MatrixRow]  # their states afterwards; empty if another run has the store
    exit_code: int = 0  # of the last attempt that failed


def run(repository: Repository, store: FolderStore, options: RunOptions) -> RunResult:
    """Works off the due builds, unless another run is doing so: cron's ticks must not pile up."""
    FolderStore.create(store.path, store.rehearsal)
    lock = FileLock(store.path / ".run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.log(f"Another `relbot run` is at work on {store.path}.")
        return RunResult([])
    try:
        return _Run(repository, store, options).work_off()
    finally:
        lock.release()


class _Run:
    def __init__(self, repository: Repository, store: FolderStore, options: RunOptions) -> None:
        self._repository, self._store, self._options = repository, store, options
        self._planner = selection.open_planner(repository, store)
        self._upkeep = Upkeep(repository, store)
        self._tried: set[BuildKey] = set()

    def work_off(self) -> RunResult:
        upkeep, request, code = self._upkeep, self._options.request, 0
        while True:
            # Each outcome can change what else is due, and no release should wait to be indexed.
            matrix = Matrix(self._planner, self._store, read_history(self._store))
            upkeep.close_passed(matrix)
            with upkeep.planning() if request.is_whole_matrix else nullcontext():
                builds = selection.selected_builds(request, self._repository, matrix)
            if not self._tried:
                self._options.on_planned(builds)
            upkeep.refresh_notes(builds)
            self._index(matrix)
            if not (plan := self._next_plan(builds, matrix)):
                break
            code = self._attempt(plan) or code
        if request.is_whole_matrix:
            upkeep.tend_issues(matrix, builds)
        upkeep.catch_up_private_index(matrix)
        return RunResult(builds, code or upkeep.exit_code)

    def _next_plan(self, builds: list[MatrixRow], matrix: Matrix) -> Plan | None:
        """The most urgent due build that this run has not tried yet."""
        if self._options.retry:
            builds = [build.asked_for() if _is_held(build) else build for build in builds]
        for build in by_priority(builds):
            if build.plan and build.plan.key not in self._tried:
                self._tried.add(build.plan.key)
                return revise(build.plan, matrix.history.ledger, self._store, rebuild=build.rebuild)
        return None

    def _attempt(self, plan: Plan) -> int:
        """Builds, verifies and publishes one plan, or reports why not. Returns the exit code."""
        repository, dist = self._repository, self._store.path / "builds" / str(plan.key.undated)
        shutil.rmtree(dist, ignore_errors=True)
        how = replace(self._options.build, out=dist)
        gpu = False if self._options.skip_gpu_test else None
        try:
            build_wheels(plan, how)
            verify(dist, gpu=gpu, torch_wheel=how.torch_wheel, work_dir=how.work_dir)
            release = publish(dist, self._store, repository.config, root=repository.root, expected=plan)
        except (RelbotError, OSError) as problem:
            console.error(str(problem))
            self._report(plan, dist, problem)
            return problem.exit_code if isinstance(problem, RelbotError) else RelbotError.exit_code
        shutil.rmtree(dist, ignore_errors=True)
        if release:
            console.emit(release.url)
            with self._upkeep.chore():
                self._upkeep.board.tell(gate_notices(self._store, str(plan.tag)))
        return 0

    def _report(self, plan: Plan, dist: Path, problem: Exception) -> None:
        store = self._store
        if self._repository.config.publish.private_index and (release := store.release(str(plan.tag))):
            self._upkeep.board.tell([watch_notices.missed_upload(plan.tag, release.url)])
            return
        seen = evidence.from_build_folder(dist) or Evidence("run", str(problem), is_transient(problem))
        attempt = Attempt(plan.tag, local_run_name(), seen, plan=plan, folder=store.path)
        attempt = with_config(attempt, self._planner, by_person=not self._options.request.is_whole_matrix)
        if issue := FailureLog(self._upkeep.writer).record(attempt):
            console.log(f"Reported in {issue.url}; the log is in {dist}.")

    def _index(self, matrix: Matrix) -> None:
        with self._upkeep.chore():  # a site that cannot be written must not stop the builds
            refresh_site(
                self._repository, self._store, self._store.path / "site", selection.health_of(matrix)
            )


def _is_held(build: MatrixRow) -> bool:
    """Whether --retry frees it. It undoes neither a yank nor a pause in the config."""
    return build.state in ("failed", "waiting") and not (build.yanked or build.target.settings.paused)
