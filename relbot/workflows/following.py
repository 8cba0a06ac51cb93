"""`relbot dispatch --wait`: follows a run to its end, and brings its outcome to the terminal."""

import io
import re
import time

from relbot import console
from relbot.client.explain.explanation import explain
from relbot.errors import BuildError, RemoteError
from relbot.model.workflow_names import BUILD_JOB, PREFLIGHT_COMMAND
from relbot.planning.failed_job import FINE
from relbot.stores.base import Actions, Job, Run

POLL_SECONDS = 30
_POLL_FAULTS_ALLOWED = 10

_STAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_NEXT_STEP = "##[group]Run "
_STEP_FAILED = re.compile(r"^##\[error\]Process completed with exit code.*\n?", re.MULTILINE)
_ANNOTATION = re.compile(r"^##\[(error|warning)\]", re.MULTILINE)


def follow(actions: Actions, run: Run, *, rehearsal: bool = False) -> None:
    """Raises BuildError if the run failed, or was a rehearsal on a runner that cannot do the real build."""
    run, jobs = _wait(actions, run)
    build = next((job for job in jobs if job.name == BUILD_JOB), None)
    preflight = _preflight_output(_log(actions, build)) if rehearsal and build else None
    if preflight is not None:
        _show_preflight(preflight, run)
    if run.conclusion not in FINE:
        failed = next((job for job in jobs if job.conclusion == "failure"), None)
        cause = explain(io.BytesIO(_log(actions, failed).encode())).first_error if failed else ""
        raise BuildError(f"The run ended as {run.conclusion}.\n{cause}".strip(), f"See {run.url}.")
    if rehearsal and preflight is None:
        console.warn(
            f"The miniature was built, but the log shows no preflight of the real build. See {run.url}."
        )
    elif build and build.conclusion == "skipped":
        console.warn(f"The run built nothing. Its plan job says why: {run.url}")
    else:
        console.log("The run passed.")


def _wait(actions: Actions, run: Run) -> tuple[Run, list[Job]]:
    faults, shown = 0, set()
    while True:
        try:
            run = actions.run(run.id)
            jobs, faults = actions.jobs(run.id), 0
        except RemoteError:  # a build outlasts a short outage
            jobs, faults = [], faults + 1
            if faults > _POLL_FAULTS_ALLOWED:
                raise
        for job in jobs:
            line = f"{job.name}: {job.conclusion or ('running' if job.started else 'waiting for a runner')}"
            if line not in shown:
                shown.add(line)
                console.log(line)
        if run.finished and not faults:
            return run, jobs
        time.sleep(POLL_SECONDS)


def _log(actions: Actions, job: Job) -> str:
    """The job's log without its time stamps; empty if GitHub does not hand it over."""
    try:
        log = actions.job_log(job.id) or b""
    except RemoteError as fault:
        console.warn(fault.message)
        return ""
    return _STAMP.sub("", log.decode(errors="replace").replace("\r\n", "\n"))


def _preflight_output(log: str) -> str | None:
    """What that step printed. The log knows a step by its command, and the API hides that this one failed."""
    steps = (step for step in log.split(_NEXT_STEP) if step.startswith(PREFLIGHT_COMMAND))
    return next((step.partition("##[endgroup]\n")[2] for step in steps), None)


def _show_preflight(output: str, run: Run) -> None:
    """Shows it without the description of the build that comes first, which is indented under headings."""
    lines = _STEP_FAILED.sub("", output).splitlines()
    first = next((number for number, line in enumerate(lines) if _ANNOTATION.match(line)), len(lines))
    while first and not lines[first - 1].startswith(" "):
        first -= 1
    shown = _ANNOTATION.sub(r"\1: ", "\n".join(lines[first:]))
    console.log(f"Preflight of the real build, on the runner:\n{shown.strip()}")
    if "##[error]" in output:
        raise BuildError(
            "This runner cannot do the real build.", f"Mend what preflight found. See {run.url}."
        )
