"""Tells the maintainer when a release passed a narrower gate than it should have."""

from relbot import console, text
from relbot.errors import RemoteError, UsageError
from relbot.model.notice import Notice
from relbot.model.spelling import series
from relbot.stores.base import Store
from relbot.stores.builds import read_manifest


def gate_notices(store: Store, tag: str) -> list[Notice]:
    """The notices that a new release calls for: at most one for each series of torch."""
    try:
        manifest = read_manifest(store, tag)
    except (RemoteError, UsageError) as fault:
        console.warn(f"Whether the whole gate ran for {tag} is not known. {fault.message}")
        return []
    if not (reason := manifest.verification and manifest.verification.samples_not_run):
        return []
    torch = series(manifest.plan.key.torch)
    body = (
        f"{store.release_url(tag)} is published, and says that torch's own operator samples did not run:\n\n"
        f"{text.code_block(reason)}\n\n"
        "The rest of the gate ran, but rare operators are untested. The samples are private to torch, which "
        "may have moved them. Update relbot; if that does not help, report this message to its maintainers."
    )
    return [Notice(f"samples-{torch}", f"The operator samples of torch {torch} did not run", body)]
