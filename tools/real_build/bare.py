"""The bare root: a downloader's machine inside the chroot, with no ROCm of its own."""

import os
import subprocess
from pathlib import Path

BARE = Path("/srv/bare")


def in_bare(*command: str, check: bool = True) -> str:
    """Runs a command as a downloader who has activated the environment."""
    env = os.environ | {"PATH": f"/env/bin:{os.environ['PATH']}"}
    run = subprocess.run(["chroot", BARE, *command], env=env, stdout=subprocess.PIPE, text=True, check=check)
    return run.stdout
