"""Reads pip's settings, which on many machines are the only way to a package index."""

import configparser
import os
from contextlib import suppress
from pathlib import Path

_FROM_PIP = {"index-url": "UV_INDEX_URL", "trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE"}


def as_uv_variables() -> dict[str, str]:
    """Returns the variables that give uv pip's index and certificates, since uv does not read pip's files."""
    return {variable: value for option, variable in _FROM_PIP.items() if (value := pip_setting(option))}


def pip_setting(option: str) -> str | None:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        parser.read(_pip_files(), encoding="utf-8")
    value = os.environ.get("PIP_" + option.upper().replace("-", "_"))
    for section in ("install", "global"):
        value = value or parser.get(section, option, fallback=None)
    return " ".join(value.split()) if value else None


def _pip_files() -> list[Path]:
    """Lists pip's config files, of which later ones win."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    user = Path("~").expanduser()
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config")
    folders = [Path("/etc/xdg/pip"), Path("/etc"), user / ".pip", settings / "pip"]
    files = [folder / "pip.conf" for folder in folders]
    files += [
        Path(os.environ[name], "pip/pip.ini") for name in ("PROGRAMDATA", "APPDATA") if name in os.environ
    ]
    return [*files, Path(chosen)] if chosen else files
