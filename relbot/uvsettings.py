"""Where uv takes packages from: the runner's settings for uv, else those for pip."""

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path

NAMES_A_SOURCE = re.compile(r"UV_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS|CONFIG_FILE)")
_FROM_PIP = {"index-url": "UV_INDEX_URL", "trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE"}


def from_pip() -> dict[str, str]:
    """uv does not read pip's settings, and on many runners they are the only way to an index."""
    user = Path("~").expanduser()
    files = [Path("/etc/pip.conf"), user / ".pip/pip.conf", user / ".config/pip/pip.conf"]
    files += [
        Path(os.environ[name], "pip/pip.ini") for name in ("PROGRAMDATA", "APPDATA") if name in os.environ
    ]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        parser.read([] if chosen == os.devnull else [*files, *filter(None, [chosen])], encoding="utf-8")
    settings = {}
    for option, variable in _FROM_PIP.items():
        value = os.environ.get("PIP_" + option.upper().replace("-", "_"))
        for section in ("install", "global"):
            value = value or parser.get(section, option, fallback=None)
        if value:
            settings[variable] = " ".join(value.split())
    return settings
