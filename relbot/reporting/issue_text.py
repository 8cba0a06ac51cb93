"""The words of a failure issue. All that comes from a log or a manifest is fenced or escaped."""

from dataclasses import dataclass

from relbot import text
from relbot.model.markers import FailureMarker
from relbot.model.names import ReleaseTag
from relbot.model.plan import Plan
from relbot.planning.inputs import command_line
from relbot.reporting.evidence import Evidence

# Together, and with the longest fences, well under GitHub's 65,536 characters.
_MESSAGE_LIMIT = 3000
_EXCERPT_LIMIT = 10_000
_FINDINGS_SHOWN = 3


@dataclass(frozen=True)
class Attempt:
    tag: ReleaseTag
    run: str  # tells this attempt from every other
    evidence: Evidence
    run_url: str | None = None
    plan: Plan | None = None


def title(attempt: Attempt) -> str:
    key = attempt.tag.key.slot
    return text.shorten(f"Build failed: {key.title.replace('.dev0', ' preview')}", 250)


def body(attempt: Attempt, marker: FailureMarker, retries: int) -> str:
    evidence, key = attempt.evidence, attempt.tag.key
    facts = [
        f"- Build: `{attempt.tag}`",
        f"- Step: {text.code_span(text.shorten(evidence.step, 200))}",
        *([f"- Run: {attempt.run_url}"] if attempt.run_url else []),
        f"- Next: {_next(marker, retries)}",
    ]
    reproduce = f"{command_line('build', key, attempt.plan)} --out dist\nrelbot verify dist"
    again = command_line("dispatch" if attempt.run_url else "run --retry", key, attempt.plan)
    parts = [
        marker.line(),
        "\n".join(facts),
        _fenced(evidence.message, _MESSAGE_LIMIT),
        *_diagnosis(evidence),
        "### Reproduce it\n\nOn the runner, in a clone of this repository:",
        text.code_block(reproduce, "sh"),
        "To try the whole job again now:",
        text.code_block(again, "sh"),
        "relbot rewrites this text after each attempt, and closes the issue when the build passes.",
    ]
    return "\n\n".join(parts) + "\n"


def _next(marker: FailureMarker, retries: int) -> str:
    if not marker.transient:
        return "this build, and the same GPU's other Pythons, wait for changed inputs or a manual dispatch."
    if marker.attempts <= retries:
        return f"a fault of the infrastructure; the next watch makes retry {marker.attempts} of {retries}."
    return f"the infrastructure failed {marker.attempts} times. Mend it, then close this issue to retry."


def _diagnosis(evidence: Evidence) -> list[str]:
    explanation = evidence.explanation
    if explanation is None:
        return []
    parts = []
    if explanation.first_error:
        parts += ["### First error", _fenced(explanation.first_error, _MESSAGE_LIMIT)]
    if explanation.findings:
        causes = [
            f"- `{finding.id}`: {_prose(finding.cause)}\n  **Fix:** {_prose(finding.fix)}"
            for finding in explanation.findings[:_FINDINGS_SHOWN]
        ]
        heading = "### Cause" if explanation.explained else "### Cause unknown; seen later in the log"
        parts += [heading, "\n".join(causes)]
    elif not evidence.transient:
        parts += ["### Cause", "Unknown: relbot has no signature for this failure."]
    if explanation.excerpt:
        parts += ["### Log", _fenced(explanation.excerpt, _EXCERPT_LIMIT)]
    return parts


def _prose(sentence: str) -> str:
    """A finding may quote names from the log; its own backticks still mark code."""
    pieces = text.shorten(text.one_line(sentence), 800).split("`")
    if len(pieces) % 2 == 0:
        return text.markdown("`".join(pieces))
    marked = (text.code_span(piece) if n % 2 else text.markdown(piece) for n, piece in enumerate(pieces))
    return " ".join(filter(None, marked)).replace("` .", "`.").replace("` ,", "`,")


def _fenced(content: str, limit: int) -> str:
    return text.code_block(text.shorten(text.plain(content), limit))
