"""Reads pip's settings, which on many machines are the only way to a package index."""

import configparser
import os
from contextlib import suppress
from pathlib import Path

_FROM_PIP = {"index-url": "UV_INDEX_URL", "trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE"}


def as_uv_variables(prefix: Path | None = None) -> dict[str, str]:
    """Returns the variables that give uv pip's index and certificates, since uv does not read pip's files."""
    return {
        variable: value for option, variable in _FROM_PIP.items() if (value := pip_setting(option, prefix))
    }


def pip_setting(option: str, prefix: Path | None = None) -> str | None:
    """Reads a setting of the machine's pip, or of that in the environment at `prefix`."""
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        parser.read(_pip_files(prefix), encoding="utf-8")
    value = os.environ.get("PIP_" + option.upper().replace("-", "_"))
    for section in ("install", "global"):
        value = value or parser.get(section, option, fallback=None)
    return " ".join(value.split()) if value else None


def _pip_files(prefix: Path | None) -> list[Path]:
    """Lists pip's config files, of which later ones win."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    user = Path("~").expanduser()
    folders, windows_folders = [Path("/etc/xdg/pip"), Path("/etc")], ["PROGRAMDATA"]
    if not (chosen and Path(chosen).exists()):  # which stands in for the user's own
        folders += [user / ".pip", Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config", "pip")]
        windows_folders.append("APPDATA")
    files = [folder / "pip.conf" for folder in folders]
    files += [Path(os.environ[name], "pip/pip.ini") for name in windows_folders if name in os.environ]
    if prefix:
        files += [prefix / "pip.conf", prefix / "pip.ini"]
    return [*files, Path(chosen)] if chosen else files
