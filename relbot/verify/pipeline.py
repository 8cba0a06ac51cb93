"""`verify`, from a build folder to the results in its manifest."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from relbot import console, host, text
from relbot.errors import CheckError, RelbotError, UsageError, suggest
from relbot.inspection import needs
from relbot.model.manifest import Failure, Manifest, Verification
from relbot.model.names import FAILURE_FILE, LOG_FILE, MANIFEST_FILE
from relbot.verify import conditions, gate, kernels
from relbot.verify.checks import EXCUSABLE, GPU_USABLE, IMPORT
from relbot.verify.prober import Log
from relbot.verify.runner import run_checks
from relbot.verify.venv import Venv

STEP = "verify"
_FOLDER = "relbot-verify"  # inside the work folder


def verify(
    dist: Path, *, gpu: bool | None = None, torch_wheel: Path | None = None, work_dir: Path | None = None
) -> Manifest:
    """`gpu` overrides the plan's choice. Raises CheckError if the build must not be released."""
    if not (dist / MANIFEST_FILE).is_file():
        raise UsageError(
            f"There is no {MANIFEST_FILE} in {dist}.", "Give the folder that `relbot build` filled."
        )
    # An earlier pass must not outlive a run that fails, or is killed.
    manifest = Manifest.load(dist / MANIFEST_FILE).model_copy(
        update={"requirements": None, "verification": None}
    )
    manifest.save(dist / MANIFEST_FILE)
    work_dir = (work_dir or host.cache_folder() / "work").expanduser().absolute()
    on_gpu = bool(manifest.plan.key.gpus) and (manifest.plan.gpu_test if gpu is None else gpu)
    try:
        with _scratch(work_dir / _FOLDER) as scratch:
            venv = Venv(scratch, manifest.plan, partial(_log, dist))
            manifest, verification = _verify(manifest, dist, venv, work_dir, torch_wheel, on_gpu)
        manifest = manifest.model_copy(update={"verification": verification})
        manifest.save(dist / MANIFEST_FILE)
        _refuse_if_blocked(verification)
    except (RelbotError, OSError) as problem:
        _append(dist, f"error: {problem}")
        Failure(step=STEP, message=text.plain(str(problem))).save(dist / FAILURE_FILE)
        raise
    (dist / FAILURE_FILE).unlink(missing_ok=True)
    return manifest


def _verify(
    manifest: Manifest, dist: Path, venv: Venv, work_dir: Path, torch_wheel: Path | None, on_gpu: bool
) -> tuple[Manifest, Verification]:
    plan = manifest.plan
    for name in sorted(plan.advice.known_failures.keys() - EXCUSABLE):
        venv.log(f"warning: the known failure '{name}' names no check. {suggest(name, EXCUSABLE)}")
    with _section(dist, "Inspect the wheels"):
        admitted = gate.admit(manifest, dist, venv.log)
        wheels = list(admitted.main)
        if given := plan.projects[0].given:
            wheels.insert(0, gate.given_torch(given, torch_wheel, wheels, venv.folder))
    gpu, rocm = conditions.find_gpu(plan) if on_gpu else None, conditions.find_rocm(plan)
    env = conditions.variables(gpu, rocm) | kernels.prepare(manifest, dist, rocm, venv.folder / "kernels")
    projects = [wheel.project for wheel in wheels]
    with _section(dist, "Install them in a clean environment"):
        venv.create(work_dir)
        venv.install(wheels, also=["numpy>=2"])
    with _section(dist, "Run the checks"):
        verification = run_checks(
            venv.python,
            archs=plan.key.archs,
            gpu=on_gpu,
            env=env,
            runtime_env=plan.advice.runtime_env,
            known_failures=plan.advice.known_failures,
            projects=projects,
            work_dir=work_dir,
            log=venv.log,
        )
    rejected = admitted.rejected | _uninstallable(admitted, venv, projects)
    kept = [*admitted.main, *(wheel for wheel in admitted.extras if wheel.path not in rejected)]
    manifest = _without(manifest, rejected, work_dir / _FOLDER / "rejected", venv.log)
    return (
        manifest.model_copy(update={"requirements": needs.requirements(kept)}),
        verification.model_copy(update={"checks": (*admitted.excused, *verification.checks)}),
    )


def _uninstallable(admitted: gate.Admitted, venv: Venv, projects: list[str]) -> dict[Path, str]:
    """Extras go in after the checks, so that the three main wheels are known to work without them."""
    failures = {}
    for wheel in admitted.extras:
        try:
            venv.install([wheel], present=[*projects, *(extra.project for extra in admitted.extras)])
        except CheckError as problem:
            failures[wheel.path] = problem.message
    return failures


def _without(manifest: Manifest, rejected: Mapping[Path, str], folder: Path, log: Log) -> Manifest:
    """A failing extra does not hold back the main wheels: it leaves the build, and the notes say why."""
    if not rejected:
        return manifest
    host.remove_tree(folder)
    folder.mkdir()
    for path, reason in rejected.items():
        log(f"warning: left out of the release, and moved to {folder}: {reason}")
        shutil.move(path, folder / path.name)
    reasons = {path.name: text.shorten(text.one_line(reason), 500) for path, reason in rejected.items()}
    failed = {wheel.project: reasons[wheel.name] for wheel in manifest.wheels if wheel.name in reasons}
    artifacts = tuple(artifact for artifact in manifest.artifacts if artifact.name not in reasons)
    return manifest.model_copy(
        update={"artifacts": artifacts, "failed_extras": manifest.failed_extras | failed}
    )


def _refuse_if_blocked(verification: Verification) -> None:
    if blocking := verification.blocking:
        listed = "\n".join(f"[{check.id}] {check.detail}" for check in blocking)
        raise CheckError(
            f"{len(blocking)} of {len(verification.checks)} checks failed:\n{listed}",
            _remedy([check.id for check in blocking]),
        )


def _remedy(failed: list[str]) -> str:
    if IMPORT.id in failed:
        return (
            "Correct the recipe or the runner, so that the wheels import with only what they bundle or "
            "require. `relbot explain` on the build's folder looks for the cause."
        )
    if GPU_USABLE.id in failed:
        return "Check the runner's card, driver and ROCm with `rocminfo`, then verify again."
    return (
        "Correct the recipe. To release with a fault that the card is known for, list its id under "
        "'known-failures' there."
    )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """One run at a time: two would share the GPU, and spoil each other's timings."""
    folder.mkdir(parents=True, exist_ok=True)
    lock, scratch = FileLock(folder / "lock"), folder / "run"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        console.log(f"Another verification is using {folder}. Waiting for it.")
        lock.acquire(poll_interval=0.5)
    try:
        host.remove_tree(scratch)
        scratch.mkdir()
        yield scratch
    finally:
        host.remove_tree(scratch)
        lock.release()


@contextmanager
def _section(dist: Path, title: str) -> Iterator[None]:
    _append(dist, f"==> {title}")
    with console.section(title):
        yield


def _log(dist: Path, message: str) -> None:
    _append(dist, message)
    console.log(message)


def _append(dist: Path, message: str) -> None:
    with (dist / LOG_FILE).open("a", encoding="utf-8", errors="replace", newline="\n") as file:
        file.write(text.plain(message) + "\n")
