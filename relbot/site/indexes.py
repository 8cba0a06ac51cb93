"""Simple pip indexes (PEP 503), with hashes, Requires-Python, sidecars (658, 714) and yanking (592)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

from relbot import console
from relbot.model.catalogue import Build, Wheel

_Copy = tuple[Build, Wheel]  # a wheel, and a release that it is attached to


def index_pages(builds: Sequence[Build]) -> dict[str, str]:
    """Every page, by its path in the site."""
    indexes: dict[str, dict[str, dict[str, list[_Copy]]]] = defaultdict(lambda: defaultdict(dict))
    for build in sorted(builds, key=lambda build: (build.built_at.timestamp(), build.revision, build.tag)):
        projects = indexes[build.key.index_path]
        for wheel in build.wheels:
            projects[wheel.project].setdefault(wheel.name, []).append((build, wheel))
    pages = {}
    for path, projects in indexes.items():
        pages[f"{path}index.html"] = _page(
            path, (f'<a href="{name}/">{name}</a>' for name in sorted(projects))
        )
        for project, files in projects.items():
            pages[f"{path}{project}/index.html"] = _page(project, (_anchor(files[n]) for n in sorted(files)))
    return pages


def _anchor(copies: list[_Copy]) -> str:
    """One link for a file, however many releases carry it. It is yanked only when all of them are."""
    first_build, first = copies[0]
    for build, wheel in copies:
        if wheel.sha256 != first.sha256:
            console.warn(
                f"{build.tag} and {first_build.tag} hold different files named {first.name}. The index keeps "
                "the older, since lock files rely on its hash. Publish a rebuild with `--rebuild`."
            )
    same = [copy for copy in copies if copy[1].sha256 == first.sha256]
    build, wheel = next((copy for copy in same if copy[0].yanked is None), same[-1])
    sidecar = wheel.metadata_sha256 and f"sha256={wheel.metadata_sha256}"
    attributes = {
        "href": f"{wheel.url}#sha256={wheel.sha256}",
        "data-requires-python": wheel.requires_python,
        "data-core-metadata": sidecar,
        "data-yanked": build.yanked,
    }
    written = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a {written}>{escape(wheel.name)}</a>"


def _page(title: str, anchors: Iterable[str]) -> str:
    head = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="generator" content="relbot">'
        f'<meta name="pypi:repository-version" content="1.0"><title>{escape(title)}</title></head><body>\n'
    )
    return head + "".join(f"{anchor}<br>\n" for anchor in anchors) + "</body></html>\n"
