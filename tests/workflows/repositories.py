"""Configs for each variant of the workflows, and ways to look at a repository."""

import shutil

from ruamel.yaml import YAML

from tests.support.sdk import NIGHTLY
from tests.support.tools import ROOT

DATA_FOLDERS = ("files", "patches", "recipes", "workflow_templates", ".github/ISSUE_TEMPLATE")
SOURCE = "git+https://github.com/acme/relbot@" + "0123456789" * 4
WATCH, BUILD = ".github/workflows/relbot-watch.yml", ".github/workflows/relbot-build.yml"
ACTION, LOCK = ".github/actions/install-relbot/action.yml", ".github/actions/install-relbot/relbot.lock"

PLAIN = f"targets:\n  - {{arch: gfx906, python: 3.12, toolchain: pip, rocm: {NIGHTLY}}}\n"  # the stock target
CONTAINER = "  - {arch: gfx906, python: 3.13, rocm: 7.2, toolchain: container, image: acme/rocm:7.2}\n"
WINDOWS = "  - {arch: gfx1151, python: 3.12, os: windows, toolchain: pip}\n"
PRIVATE_INDEX = "private-index: https://index.example.invalid/upload"
VARIANTS = {
    "plain": f"{PLAIN}relbot-source: {SOURCE}\n",
    "no-source": PLAIN,
    "container": PLAIN + CONTAINER,
    "windows": PLAIN + WINDOWS,
    "no-pages": PLAIN + "publish: {pages: false}\n",
    "private-index": f"{PLAIN}publish:\n  {PRIVATE_INDEX}\n",
    "everything": f"{PLAIN}{CONTAINER}{WINDOWS}relbot-source: {SOURCE}\npublish:\n  {PRIVATE_INDEX}\n",
}


def write(root, name, content):
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def configure(root, config):
    return write(root, ".github/relbot.yml", config)


def copy_relbot(target):
    """All that relbot's wheel is built from."""
    for folder in ("relbot", *DATA_FOLDERS):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, target / folder, ignore=ignore, dirs_exist_ok=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", "requirements-lock.txt"):
        shutil.copy(ROOT / name, target)


def load(path):
    return YAML(typ="safe", pure=True).load(path)


def snapshot(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }
