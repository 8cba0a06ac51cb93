"""Stops `import torch` unless this torch's settings are installed, and sets their variables.

relbot copies this file into each torch wheel, so it imports nothing of relbot's. torch does not require the
settings in its metadata: a revision brings new ones for the same wheel, and any looser requirement would
let a package index supply a stranger's package of that name.
"""

from importlib import import_module
from typing import Any


def require_settings(build: str, fingerprint: str) -> Any:
    """Returns the settings' package. `build` and `fingerprint` say which torch this is."""
    remedy = (
        "Run the install line in its release's notes, or install that release's file relbot_settings-*.whl. "
        "A package of that name on an index is not it."
    )
    try:
        release = import_module("relbot_settings.release")
    except ImportError:
        raise ImportError(
            f"torch {build} can compute wrong numbers without its settings, and they are missing. {remedy}"
        ) from None
    # A release of companions that was given this torch has settings for it, and no fingerprint of it.
    found = getattr(release, "TORCH_BUILD", None), getattr(release, "TORCH_FINGERPRINT", None)
    if found not in ((build, fingerprint), (build, "")):
        owner = getattr(release, "NAME", "something else")
        raise ImportError(f"torch {build} needs its own settings, and found those of {owner}. {remedy}")
    settings = import_module("relbot_settings")
    settings.set_variables()
    return settings
