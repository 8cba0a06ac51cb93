"""Gives every wanted build its state, with the reason."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from relbot.errors import RelbotError
from relbot.model.names import AUDIO, TORCH, VISION, BuildKey, ReleaseTag
from relbot.model.plan import Plan
from relbot.model.spelling import LATEST
from relbot.model.status import Cell, State
from relbot.planning.history import Failing, History
from relbot.planning.obstacles import NotYetError, UnsupportedError
from relbot.planning.planner import Planner
from relbot.planning.revisions import next_revision
from relbot.planning.running import running_builds
from relbot.planning.targets import BuildTarget
from relbot.planning.torch_choice import TorchChoice
from relbot.stores.base import Run, Store

BRANCH_INTERVAL = timedelta(days=7)


@dataclass(frozen=True)
class Build:
    target: BuildTarget
    choice: TorchChoice
    torch: str
    versions: dict[str, str | None]
    state: State
    reason: str
    plan: Plan | None = None  # a first-revision draft
    tag: ReleaseTag | None = None  # the one it has, or will get
    url: str | None = None
    warnings: tuple[str, ...] = ()
    fault: RelbotError | None = None  # why it could not be decided; the other builds go on
    retry: bool = False
    rebuild: bool = False  # these inputs are published, and wanted again

    @property
    def rocm(self) -> str | None:
        return self.plan.key.rocm if self.plan else self.target.rocm_series

    def asked_for(self) -> "Build":
        return (
            self if self.state == "due" else replace(self, state="due", reason="It was asked for.", url=None)
        )

    def cell(self) -> Cell:
        return Cell(
            arch=self.target.arch,
            python=self.target.python,
            rocm=self.rocm,
            torch=self.torch,
            state=self.state,
            reason=self.reason,
            url=self.url,
        )


class Matrix:
    def __init__(self, planner: Planner, store: Store, history: History) -> None:
        self.planner = planner
        self.store = store
        self.history = history

    @cached_property
    def running(self) -> dict[BuildKey, Run]:
        return running_builds(self.history.runs, self.planner)

    def builds(
        self, targets: Sequence[BuildTarget], choices: Sequence[TorchChoice], *, rebuild: bool = False
    ) -> list[Build]:
        builds = [self.build(target, choice, rebuild=rebuild) for choice in choices for target in targets]
        # `latest` can land on a series that another target names; that target's settings win.
        named = {build.plan.key for build in builds if build.plan and build.target.rocm != LATEST}
        return [b for b in builds if not (b.plan and b.target.rocm == LATEST and b.plan.key in named)]

    def build(self, target: BuildTarget, choice: TorchChoice, *, rebuild: bool = False) -> Build:
        versions: dict[str, str | None] = {TORCH: choice.version.public, VISION: None, AUDIO: None}
        build = Build(target, choice, self.planner.torch_version(choice), versions, "due", "")
        try:
            picked = self.planner.companions(choice)
            versions |= {name: str(pick.version) for name, pick in picked.items() if pick}
            draft = self.planner.draft(target, choice)
        except UnsupportedError as reason:
            return replace(build, state="unsupported", reason=reason.message)
        except NotYetError as reason:
            return replace(build, state="waiting", reason=reason.message)
        except RelbotError as fault:
            return replace(build, state="waiting", reason=fault.message, fault=fault)
        plan = draft.plan
        versions |= {project.name: project.upstream_version for project in plan.projects}
        tag = ReleaseTag(plan.key, next_revision(plan, self.history.ledger), plan.fingerprint)
        build = replace(build, plan=plan, tag=tag, warnings=draft.warnings)
        if draft.fault and self.history.ledger.in_slot(plan.key):
            # The main wheels are out, and a revision without the extra would be a step back.
            return replace(build, state="waiting", reason=draft.fault.message, plan=None, fault=draft.fault)
        if rebuild:
            build = replace(build, reason="A rebuild was asked for.", rebuild=True)
            return self._running(build, plan) or build
        return (
            self._failed_rebuild(build, plan)
            or self._published(build, plan)
            or self._running(build, plan)
            or self._failed(build, plan)
            or self._too_soon(build, plan)
            or self._held_by_other_python(build, plan)
            or self._due(build, plan)
        )

    def _failed_rebuild(self, build: Build, plan: Plan) -> Build | None:
        failing = self.history.failing.get(plan.key.slot)
        if not (
            failing and failing.marker.build.fingerprint == plan.fingerprint and self._published(build, plan)
        ):
            return None
        build = replace(build, rebuild=True)
        return self._running(build, plan) or self._failed(build, plan)

    def _published(self, build: Build, plan: Plan) -> Build | None:
        ledger = self.history.ledger
        same = [tag for tag in ledger.in_slot(plan.key) if tag.fingerprint == plan.fingerprint]
        if not same:
            return None
        tag = same[-1]
        reason = "Yanked: change its recipe, or dispatch it with --rebuild." if tag in ledger.yanked else ""
        url = self.store.release_url(str(tag))
        return replace(build, state="published", reason=reason or f"Released as {tag}.", tag=tag, url=url)

    def _running(self, build: Build, plan: Plan) -> Build | None:
        run = self.running.get(plan.key.slot)
        if run is None:
            return None
        return replace(build, state="running", reason="A run is queued or under way.", url=run.url)

    def _failed(self, build: Build, plan: Plan) -> Build | None:
        failing = self.history.failing.get(plan.key.slot)
        if failing is None or not self._still_applies(failing, plan):
            return None
        marker, retries = failing.marker, self.planner.config.watch.retries
        if not marker.transient:
            reason = "It failed, and waits for changed inputs or a manual dispatch."
        elif marker.attempts > retries:
            reason = f"The infrastructure failed {marker.attempts} times; dispatch it once that is mended."
        else:
            reason = f"Retry {marker.attempts} of {retries}, after a fault of the infrastructure."
            return replace(build, reason=reason, url=failing.url, retry=True)
        return replace(build, state="failed", reason=reason, url=failing.url)

    def _still_applies(self, failing: Failing, plan: Plan) -> bool:
        """A branch that fails is not tried again at each new commit, either."""
        failed = failing.marker.build
        return failed.fingerprint == plan.fingerprint or self._next_week(failed.key) is not None

    def _too_soon(self, build: Build, plan: Plan) -> Build | None:
        earlier = self.history.ledger.in_slot(plan.key)
        if not earlier or not (day := self._next_week(earlier[-1].key)):
            return None
        reason = f"A branch is rebuilt at most weekly; next on {day}."
        return replace(build, state="waiting", reason=reason, url=self.store.release_url(str(earlier[-1])))

    def _next_week(self, key: BuildKey) -> date | None:
        day = key.branch_date and key.branch_date + BRANCH_INTERVAL
        return day if day and day > self.planner.today else None

    def _held_by_other_python(self, build: Build, plan: Plan) -> Build | None:
        own = plan.key.slot
        for slot, failing in self.history.failing.items():
            if (
                failing.marker.transient
                or slot == own
                or slot.model_copy(update={"python": own.python}) != own
            ):
                continue
            if (other := self._sibling(build, slot.python)) and self._still_applies(failing, other):
                reason = f"It waits with the build for Python {slot.python}, which failed."
                return replace(build, state="waiting", reason=reason, url=failing.url)
        return None

    def _sibling(self, build: Build, python: str) -> Plan | None:
        """The same build for another Python, if the config wants it: a one-off dispatch holds nobody."""
        wanted = replace(build.target, python=python).identity
        for target in self.planner.configured:
            if target.identity == wanted:
                try:
                    return self.planner.draft(target, build.choice).plan
                except RelbotError:
                    return None
        return None

    def _due(self, build: Build, plan: Plan) -> Build:
        if earlier := self.history.ledger.in_slot(plan.key):
            return replace(build, reason=f"Its inputs changed since {earlier[-1]}.")
        return replace(build, reason="Not built yet.")
