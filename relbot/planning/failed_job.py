"""Whether a failed job is worth a retry, going only by what GitHub kept of it."""

import io
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from relbot.model.workflow_names import RECIPE_STEPS, REPORT_JOB
from relbot.stores.base import Actions, Job

if TYPE_CHECKING:
    from relbot.client.explain.explanation import Explanation

FINE = ("success", "skipped", "neutral")
_QUEUE_LIMIT = timedelta(hours=23)  # GitHub ends a job that has waited for 24
_TIMED_OUT = b" has timed out"  # the runner's words; the step then counts as failed, not cancelled


@dataclass(frozen=True)
class FailedJob:
    job: Job
    transient: bool
    timed_out: bool = False
    explanation: "Explanation | None" = None

    @property
    def cancelled(self) -> bool:
        """Whether somebody stopped the job. GitHub uses the same word for one that no runner took."""
        expired = not self.job.started and self.job.lasted >= _QUEUE_LIMIT
        return self.job.conclusion == "cancelled" and not (self.timed_out or expired)


def first_failed_job(actions: Actions, run_id: int) -> FailedJob | None:
    """Finds the first job of a run that did not pass; None if there is none."""
    from relbot.client.explain.explanation import explain

    not_passed = (job for job in actions.jobs(run_id) if job.conclusion not in (None, *FINE))
    job = next((job for job in not_passed if job.name != REPORT_JOB), None)
    if job is None:
        return None
    log = (actions.job_log(job.id) if job.started else None) or b""
    explanation = explain(io.BytesIO(log)) if log else None
    timed_out = any(_TIMED_OUT in line for line in log.splitlines() if b"##[error]" in line)
    in_recipe = job.conclusion == "failure" and (job.failed_step or "").startswith(RECIPE_STEPS)
    transient = timed_out or not in_recipe or bool(explanation and explanation.transient)
    return FailedJob(job, transient, timed_out, explanation)
