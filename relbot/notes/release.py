"""The compatibility notes, which are a release's body and its README, and its constraints file."""

import re
from collections.abc import Callable, Iterable
from importlib.resources import files

from relbot import text
from relbot.errors import CheckError
from relbot.model.catalogue import Build
from relbot.model.manifest import Manifest, Verification
from relbot.model.names import CONSTRAINTS_FILE
from relbot.notes import commands
from relbot.notes.requirements import OFFICIAL_GUIDES, requirements

# GitHub takes 125,000 characters. The rest is room for the banner of a withdrawal.
MAX_CHARACTERS = 115_000
# (items in a list, characters in a text), tried in turn until the notes fit.
_ALLOWANCES = ((200, 2000), (40, 300), (10, 60))


class _Markdown(str):
    """Already safe. The template escapes every other value."""


def render_notes(
    manifest: Manifest, *, asset_url: Callable[[str], str], repository_url: str, index_url: str | None
) -> str:
    """`index_url` is the address of this build's own pip index, or None when there is no site."""
    build = Build.from_manifest(manifest, repository_url, asset_url)
    values = {
        "manifest": manifest,
        "plan": manifest.plan,
        "build": build,
        "key": build.key,
        "verification": manifest.verification or Verification(checks=()),
        "requirements": requirements(build),
        "tools": _tools(manifest),
        "commands": commands,
        "official_guides": OFFICIAL_GUIDES,
        "constraints_url": asset_url(CONSTRAINTS_FILE),
        "index_url": index_url,
        "issues_url": None if repository_url.startswith("file:") else f"{repository_url.rstrip('/')}/issues",
    }
    for items, characters in _ALLOWANCES:
        if len(notes := _render(values, commands.shell(build), items, characters)) <= MAX_CHARACTERS:
            return notes
    raise CheckError(
        f"The notes of {build.tag} do not fit in a release, even when shortened.",
        "Build fewer extras, or set fewer run-time variables.",
    )


def constraints(manifest: Manifest) -> str:
    build = Build.from_manifest(manifest, "file:/", lambda name: f"file:/{name}")
    return constraints_of(build)


def constraints_of(build: Build) -> str:
    pins = [f"{project}=={version}" for project, version in build.versions.items()]
    pins += [f"rocm=={build.sdk.version}"] if build.sdk else []
    return "\n".join([f"# Keeps pip and uv from replacing the wheels of {build.tag}.", *pins]) + "\n"


def _tools(manifest: Manifest) -> list[str]:
    seen = manifest.toolchain
    named = {
        "Python": seen.python,
        "ROCm": seen.rocm,
        "HIP": seen.hip,
        "image": manifest.plan.toolchain.image,
    }
    # Many programs start their version with their own name.
    return [f"{name} {what.removeprefix(f'{name} ')}" for name, what in (named | seen.tools).items() if what]


def _render(values: dict[str, object], shell: str, items: int, characters: int) -> str:
    import jinja2

    cuts: list[object] = []

    def cut(value: object) -> str:
        # Secrets are hidden first: half a token would no longer be recognised.
        line = text.one_line(str(value))
        cuts.extend(line[characters : characters + 1])
        return text.shorten(line, characters)

    def escape(value: object) -> str:
        return value if isinstance(value, _Markdown) else text.markdown(cut(value))

    def some(rows: Iterable[object]) -> list[object]:
        listed = list(rows)
        cuts.extend(listed[items : items + 1])
        return listed[:items]

    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=escape
    )
    environment.filters.update(
        some=some,
        code=lambda value: _Markdown(text.code_span(cut(value))),
        prose=lambda value: _Markdown(_prose(cut(value))),
        command=lambda value: _Markdown(text.code_block(value, shell)),
        link=lambda url, label: _Markdown(f"[{text.markdown(label)}](<{re.sub(r'[<>]', '', url)}>)"),
        megabytes=lambda size: f"{max(size, 100_000) / 1e6:,.1f} MB",
        figure=lambda value: f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}",
    )
    template = files(__package__).joinpath("release.md.j2").read_text(encoding="utf-8")
    notes = environment.from_string(template).render(values, shortened=lambda: bool(cuts))
    return re.sub(r"\n{3,}", "\n\n", notes).strip() + "\n"


def _prose(sentence: str) -> str:
    """Escaped text in which `backticks` still mark code."""
    pieces = []
    for position, piece in enumerate(re.split(r"`+([^`]*[^`\s][^`]*)`+", sentence)):
        if position % 2:
            pieces.append(text.code_span(piece))
        else:
            pieces.append(" " * piece.startswith(" ") + text.markdown(piece) + " " * piece.endswith(" "))
    return "".join(pieces)
