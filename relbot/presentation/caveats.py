"""The one list of what to know before installing a build.

The release's notes, the site, the README's table and `relbot install` all show it, in these words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relbot.model.catalogue import Build
from relbot.rocm import gaps

# The notes open with these two and with `of_its_verdict`, and list the others below the install command.
REHEARSAL, UNTESTED = "rehearsal", "untested"


@dataclass(frozen=True)
class Caveat:
    id: str
    title: str  # with its final full stop or colon
    detail: str = ""  # plain text; `backticks` mark code

    def __str__(self) -> str:
        return f"{self.title} {self.detail}".strip()


def caveats(build: Build, archs: Sequence[str] | None = None) -> list[Caveat]:
    """Lists a build's caveats for a reader with the GPUs `archs`, which by default are all of the build's."""
    gpus = [gpu for gpu in build.key.gpus if archs is None or gpu in archs]
    return [
        *_of_its_origin(build),
        *_of_its_tests(build, gpus),
        *of_its_verdict(build),
        *_of_its_operations(build, gpus),
    ]


def what_works(build: Build) -> str:
    """Names the kinds of model that computed rightly in the release's test. Empty if none did."""
    models = build.verdict.models if build.verdict else ()
    return _listed([model.title for model in models if model.state in ("passed", "rerouted")])


def of_its_verdict(build: Build) -> Iterator[Caveat]:
    """Says which models stop, what is refused or slower, and what was not tested."""
    if not (verdict := build.verdict):
        return
    for model in verdict.models:
        if model.stopped_by:
            what = "gives wrong results in" if model.state == "wrong" else "stops with an error at"
            yield Caveat("model-fails", f"{model.title}:", f"the test model {what} {model.stopped_by}.")
    if verdict.refused:
        yield Caveat("refused", "Refused, to prevent wrong results:", f"{verdict.refused}.")
    slower = []
    if verdict.on_cpu:
        slower.append(f"On the CPU: {verdict.on_cpu}.")
    if verdict.by_other_kernels:
        slower.append(f"By another kernel: {verdict.by_other_kernels}.")
    if slower:
        yield Caveat("rerouted", "Rerouted to be right, and may be slower.", " ".join(slower))
    if verdict.errors:
        yield Caveat("operator-errors", "Errors for some inputs:", f"{verdict.errors}.")
    if untested := _listed([model.title for model in verdict.models if model.state == "untested"]):
        yield Caveat("untested-models", "Not tested, or not to the end:", f"{untested}.")
    if verdict.samples_not_run:
        reason = verdict.samples_not_run.replace("`", "'").rstrip(".")
        detail = f"So rarely used operators were not tested. The reason: {reason}."
        yield Caveat("samples-not-run", "torch's own operator samples did not run.", detail)


def _listed(titles: Sequence[str]) -> str:
    words = [title[:1].lower() + title[1:] for title in titles]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def _of_its_origin(build: Build) -> Iterator[Caveat]:
    if build.rehearsal:
        yield Caveat(
            REHEARSAL,
            "This is a rehearsal, not PyTorch.",
            "These wheels were built from a miniature stand-in, to exercise the pipeline. Do not use them.",
        )
    if build.key.preview:
        yield Caveat(
            "preview",
            "This is a preview.",
            "It was built from a release branch or candidate before PyTorch released it.",
        )


def _of_its_tests(build: Build, gpus: Sequence[str]) -> Iterator[Caveat]:
    if build.key.has_device and not build.tested_on:
        yield Caveat(
            UNTESTED,
            "This build was not tested on a GPU.",
            "Nobody has seen it compute a right result on a real card.",
        )
    others = [gpu for gpu in gpus if gpu != build.tested_arch]
    if build.tested_arch and others:
        yield Caveat(
            "untested-gpu",
            f"The code for {' and '.join(others)} has not run on a card.",
            f"The tests ran on a {build.tested_arch}.",
        )


def _of_its_operations(build: Build, gpus: Sequence[str]) -> Iterator[Caveat]:
    for gap in build.library_gaps:
        if gap.gpu in gpus:
            yield Caveat("missing-operations", "A gap in ROCm:", gaps.describe(gap))
    if build.failed_checks:
        failed = ", ".join(build.failed_checks)
        yield Caveat("known-failures", "Known to fail:", f"{failed}. The release's test results say why.")
    if build.flaky_checks:
        flaky = ", ".join(build.flaky_checks)
        yield Caveat("flaky", "Flaky:", f"{flaky} failed once, and passed when run again.")
