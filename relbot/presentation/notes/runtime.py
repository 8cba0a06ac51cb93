"""The short notes of a release that holds a runtime."""

from collections.abc import Sequence

from relbot import text
from relbot.model.runtime import Runtime

NOTICES_FILE = "NOTICES.txt"


def runtime_title(runtime: Runtime, gpus: Sequence[str]) -> str:
    return f"ROCm {runtime.rocm} runtime for {' and '.join(gpus)}"


def runtime_notes(
    runtime: Runtime, gpus: Sequence[str], origin: str, repository_url: str, *, rehearsal: bool
) -> str:
    releases = text.link("a PyTorch release", f"{repository_url}/releases")
    rows = [
        f"| {text.link(file.name, file.url)} | {text.megabytes(file.size)} | {purpose} |"
        for files, purpose in ((runtime.installed, "running"), (runtime.devel, "building"))
        for file in files
    ]
    paragraphs = [
        *(["> **This is a rehearsal.** Do not use these files."] if rehearsal else []),
        f"**{text.markdown(runtime_title(runtime, gpus))}.** You need not download it yourself: the install "
        f"command of {releases} fetches it. Do not delete this release, since those commands depend on it.",
        origin,
        "\n".join(["| File | Size | Needed for |", "|---|--:|---|", *rows]),
        f"Each library keeps its own licence. {NOTICES_FILE} has those, and says where the sources are. "
        "AMD does not support this copy.",
    ]
    return "\n\n".join(paragraphs) + "\n"
