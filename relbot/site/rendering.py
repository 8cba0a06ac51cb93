"""The download page. All of it is in the HTML; the script only narrows it down to one build."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.version import Version

from relbot import text
from relbot.model.catalogue import Build, Catalogue
from relbot.model.names import BACKENDS_WITHOUT_ROCM, CONSTRAINTS_FILE
from relbot.model.status import Cell
from relbot.notes import commands
from relbot.notes.requirements import OFFICIAL_GUIDES, requirements
from relbot.recipes.catalogue import Gpu


@dataclass(frozen=True)
class Section:
    """All that the page says about one architecture."""

    arch: str
    cards: Sequence[str]
    aliases: Sequence[str]
    official_wheel: str
    offers: Sequence[Build]  # the best one for each Python and ROCm, the recommended one first
    others: Sequence[Build]  # older or withdrawn


def render_page(
    catalogue: Catalogue,
    gpus: Sequence[Gpu],
    health: Sequence[Cell],
    *,
    site_url: str,
    rehearsal: bool,
    relbot_source: str | None,
) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(line=_line, flavour=_flavour)
    environment.tests["link"] = lambda url: str(url).startswith(("https://", "http://", "file:"))
    template, style, script = (_resource(name) for name in ("page.html.j2", "page.css", "page.js"))
    sections = _sections(catalogue, gpus)
    return environment.from_string(template).render(
        catalogue=catalogue,
        sections=sections,
        matrix=health or _published_cells(sections),
        site_url=site_url,
        source=url2pathname(urlsplit(catalogue.repository).path)
        if site_url.startswith("file:")
        else site_url,
        issues_url=catalogue.issues,
        rehearsal=rehearsal,
        relbot_source=relbot_source,
        commands=commands,
        official_guides=OFFICIAL_GUIDES,
        requirements=requirements,
        constraints_url=lambda build: f"{build.wheels[0].url.rpartition('/')[0]}/{CONSTRAINTS_FILE}",
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
    )


def _sections(catalogue: Catalogue, gpus: Sequence[Gpu]) -> list[Section]:
    builds: dict[str, list[Build]] = defaultdict(list)
    for build in catalogue.builds:
        for arch in build.key.archs:
            builds[arch].append(build)
    known = {gpu.arch: gpu for gpu in gpus}
    sections = []
    for arch in dict.fromkeys([*known, *sorted(builds)]):
        offers = _offers(builds[arch])
        offered = {build.tag for build in offers}
        others = [build for build in builds[arch] if build.tag not in offered]
        if gpu := known.get(arch):
            sections.append(Section(arch, gpu.cards, gpu.aliases, gpu.official_wheel, offers, others))
        else:
            # A build for several GPUs lists the cards of them all.
            alone = (build.cards for build in builds[arch] if build.key.archs == (arch,))
            cards = () if arch in BACKENDS_WITHOUT_ROCM else next(alone, ())
            sections.append(Section(arch, cards, (), "", offers, others))
    return sections


def _offers(builds: Sequence[Build]) -> list[Build]:
    """`builds` are newest first, and stay so within the ranks."""
    best: dict[tuple[str, str], Build] = {}
    usable = [build for build in builds if build.yanked is None]
    for build in sorted(usable, key=lambda b: (b.key.preview, not b.self_contained, b.key.os != "linux")):
        best.setdefault((build.key.python, _flavour(build)), build)
    newest = max((Version(b.key.torch) for b in best.values() if not b.key.preview), default=Version("0"))
    return [build for build in best.values() if not build.key.preview or Version(build.key.torch) > newest]


def _flavour(build: Build) -> str:
    """The entry in the page's ROCm menu."""
    key = build.key
    marks = [("from pip", build.sdk), ("Windows", key.os == "windows"), ("preview", key.preview)]
    return ", ".join([key.rocm or "none", *(mark for mark, applies in marks if applies)])


def _published_cells(sections: Sequence[Section]) -> list[Cell]:
    """The matrix as far as the releases alone tell it."""
    builds = {build.tag: build for section in sections for build in section.offers}
    return [
        Cell(arch=b.key.arch, python=b.key.python, rocm=b.key.rocm, torch=b.key.torch, state="published",
             reason="", url=b.url)
        for b in builds.values()
    ]  # fmt: skip


def _line(value: object) -> str:
    return text.shorten(text.one_line(str(value)), 1500)


def _resource(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
