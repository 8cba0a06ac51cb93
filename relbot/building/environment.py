"""What children inherit from the runner: a short list, so that neither tokens nor stray settings leak in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

_KEPT = re.compile(
    r"HOME|USER|LOGNAME|LANG|LC_ALL|LC_CTYPE|TZ|TMPDIR|XDG_(CACHE|CONFIG|DATA)_HOME"
    r"|(HTTP|HTTPS|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CA(INFO|PATH)"
    # Windows starts little without these.
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|TEMP|TMP|USER(PROFILE|NAME)|(LOCAL)?APPDATA|PROGRAMDATA"
    r"|PROGRAM(FILES|FILES\(X86\)|W6432)|PROCESSOR_ARCHITECTURE|NUMBER_OF_PROCESSORS",
    re.IGNORECASE,
)
_FOR_GIT = re.compile(r"GIT_(CONFIG_\w+|SSH\w*|SSL_\w+|EXEC_PATH|ALLOW_PROTOCOL)|SSH_AUTH_SOCK")
_OF_ROCM = re.compile(r"hipcc|hipconfig|amdclang|amdgpu-arch$|(lib)?amdhip64")
_OF_THE_SYSTEM = re.compile(r"(sh|git|python3?|cmd)(\.exe)?$|libc\.so|libpython")
_MASQUERADE_FOLDERS = ("ccache", "sccache")


def inherited() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
    env["PATH"] = _without_strays(os.environ.get("PATH", os.defpath))
    if libraries := _without_strays(os.environ.get("LD_LIBRARY_PATH", "")):
        env["LD_LIBRARY_PATH"] = libraries  # a shared Python may need it
    return env | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "PYTHONNOUSERSITE": "1"}


def for_git(base: Mapping[str, str]) -> dict[str, str]:
    settings = {name: value for name, value in os.environ.items() if _FOR_GIT.fullmatch(name)}
    return {**base, **settings, "GIT_LFS_SKIP_SMUDGE": "1"}


def to_record(env: Mapping[str, str]) -> dict[str, str]:
    """A build's environment, less a proxy's password and the mark by which its processes are ended."""
    return {
        name: value for name, value in env.items() if not re.search(r"(?i)_PROXY$|^RELBOT_BUILD_MARK$", name)
    }


def fill(value: str, known: Mapping[str, str]) -> str:
    """Fill in a recipe's `{rocm_path}` and the like. Other braces are the recipe's own."""
    return re.sub(r"\{(\w+)\}", lambda match: known.get(match[1], match[0]), value)


def _without_strays(search_path: str) -> str:
    return os.pathsep.join(part for part in search_path.split(os.pathsep) if not _stray(Path(part)))


def _stray(folder: Path) -> bool:
    """Whether a folder holds a ROCm, or a cache posing as the compiler. The chosen ones are added later."""
    if not folder.is_absolute() or folder.name in _MASQUERADE_FOLDERS:
        return True
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError:
        return False
    # A distribution's ROCm shares its folders with the rest of the system.
    return any(map(_OF_ROCM.match, names)) and not any(map(_OF_THE_SYSTEM.match, names))
