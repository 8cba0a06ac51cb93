"""What this environment holds of a release, where that came from, and the line that installs it again."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from . import SITE_PACKAGES, release

SWITCH = "RELBOT_NO_CONSTRAINT"
LET_GO_FILE = "let-go"  # in this package; it holds the version of a torch that the user wants left alone
RECEIPT = "share/relbot/receipt.json"  # in the environment, where `relbot install` has run
# What comes with a release's torch and is of no use without it. ROCm's development files are the user's.
SUPPORT = re.compile(
    r"rocm|rocm-sdk-(core|libraries.*|device-.*)|relbot-(settings|guard|links|rocm-runtime|rocblas-kernels)"
)
# In a version or an address: a build's label, or the folder of a release. A bare `cpu` is pytorch.org's too.
OF_A_RELEASE = re.compile(
    r"\+(rocm\d+\.\d+\.gfx|vulkan|cpu\.(vulkan|torch\d|\d))|/torch[^/]+-r\d+-[0-9a-f]{8}/", re.ASCII
)
_SAID = "RELBOT_SAID_REPLACED"
_HERE = Path(__file__).parent


def dist_infos(site_packages: str | Path = SITE_PACKAGES) -> dict[str, Path]:
    """Maps each installed package's normalised name to its .dist-info folder."""
    folders = Path(site_packages).glob("[!~]*-*.dist-info")  # an interrupted pip leaves those with a tilde
    return {normalised(folder.name.partition("-")[0]): folder for folder in folders}


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def version_of(dist_info: Path) -> str:
    return dist_info.stem.partition("-")[2]


def origin(dist_info: Path | None) -> str:
    """Returns the address that a package was installed from. Empty for one from an index."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if dist_info:
            return str(json.loads((dist_info / "direct_url.json").read_bytes())["url"]).partition("#")[0]
    return ""


def is_let_go() -> bool:
    """Whether the user has switched the protection off, for this command or for the present torch."""
    torch, note = dist_infos().get("torch"), _HERE / LET_GO_FILE
    if torch and note.is_file() and note.read_text(encoding="utf-8") == version_of(torch):
        return True
    return os.environ.get(SWITCH, "0") not in ("", "0")


def let_go(package: Path = _HERE) -> None:
    """Switches the protection off for as long as the present torch stays. The note leaves with `package`."""
    installed = dist_infos(package.parent)
    (package / LET_GO_FILE).write_text(version_of(installed["torch"]), encoding="utf-8")
    record, row = installed[normalised(package.name)] / "RECORD", f"{package.name}/{LET_GO_FILE},,\n"
    rows = record.read_text(encoding="utf-8")
    if row not in rows:
        (draft := record.with_suffix(".new")).write_text(rows + row, encoding="utf-8")
        draft.replace(record)


def repair_line(site_packages: Path, wheel: str, tag: str, repository: str, *, has_receipt: bool) -> str:
    """Returns the command that installs a release again. `wheel` is the address of one of its files."""
    from urllib.request import url2pathname

    installer = "python -m pip install" if "pip" in dist_infos(site_packages) else "uv pip install"
    beside = wheel.rpartition("/")[0]
    if wheel.startswith("file:"):
        file = Path(url2pathname(urlsplit(wheel).path))
        # Beside wheels that were saved by hand, a file of this name may be some application's.
        listed = file.with_name("requirements.txt")
        if listed.is_file() and tag.encode() in listed.read_bytes():
            return f"{installer} -r {_quoted(str(listed))}"
        if file.is_file() and not has_receipt and os.name != "nt":
            return f"{installer} {_quoted(str(file.parent))}/*.whl"
    elif unquote(beside).endswith(f"/{tag}"):
        return f"{installer} -r {_quoted(f'{beside}/requirements.txt')}"
    if repository and not has_receipt:
        return f"{installer} -r {_quoted(f'{repository}/releases/download/{tag}/requirements.txt')}"
    return "relbot install"


def say_that_torch_was_replaced() -> None:
    """Says it once for a program and all the processes that it starts."""
    if os.environ.get(_SAID) == SITE_PACKAGES or is_let_go() or sys.stderr is None:
        return
    installed, own = dist_infos(), normalised(_HERE.name)
    if OF_A_RELEASE.search(version_of(installed["torch"])):  # another release, which had no settings to bring
        return
    os.environ[_SAID] = SITE_PACKAGES
    has_receipt = Path(sys.prefix, RECEIPT).is_file()
    line = repair_line(
        _HERE.parent, origin(installed.get(own)), release.NAME, release.REPOSITORY, has_receipt=has_receipt
    )
    print(
        f"relbot: torch {version_of(installed['torch'])} has replaced torch {release.VERSIONS['torch']}, "
        f"which was built for this machine. To put it back, run:\n    {line}\n"
        f"If you meant to replace it, uninstall {own}, and this message ends.",
        file=sys.stderr,
    )


def _quoted(word: str) -> str:
    return f'"{word}"' if os.name == "nt" else shlex.quote(word)
