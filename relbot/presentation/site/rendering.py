"""Renders the download page and each build's pages. All is in the HTML; scripts only narrow it down."""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.version import Version

from relbot import text
from relbot.inspection import manylinux
from relbot.model.catalogue import STANDING_WORDS, Build, Catalogue
from relbot.model.operators import WORST_FIRST
from relbot.model.status import Cell
from relbot.presentation import ranking
from relbot.presentation.caveats import caveats, what_works
from relbot.presentation.notes import commands, pip_files, project_entries
from relbot.presentation.notes.requirements import (
    OFFICIAL_GUIDES,
    download_in_words,
    requirements,
    systems_in_words,
)
from relbot.presentation.site.operator_tables import (
    OperatorTable,
    Outcome,
    changes,
    has_table,
    last_on_that_card,
)
from relbot.presentation.site.sections import WINDOWS, needed_rocm, rocm_choice, sections, system_names
from relbot.recipes.card_table import card_table
from relbot.recipes.registry import Gpu

if TYPE_CHECKING:
    import jinja2
    from markdown_it import MarkdownIt

# What a visitor may have, whether or not a build has it.
_PYTHONS = tuple(f"3.{minor}" for minor in range(8, 16))
_ROCMS = ("5.7", "6.0", "6.1", "6.2", "6.3", "6.4", "7.0", "7.1", "7.2", "7.14", "10.0", "10.1", "10.2")
_COLUMNS = ("float32", "float16", "bfloat16", "int32", "int64")
_BETWEEN_BLOCKS = re.compile(r"\n\n(?![\s-])")  # of a record, which has no code blocks. A list stays whole
_TONES = {"passed": "good", "rerouted": "warn", "refused": "bad", "error": "bad", "wrong": "bad"}


class Renderer:
    """Renders the pages of one catalogue."""

    def __init__(
        self,
        catalogue: Catalogue,
        site_url: str,
        *,
        rehearsal: bool,
        private: bool,
        relbot_source: str | None,
    ) -> None:
        self._catalogue, self._environment = catalogue, _environment()
        self._environment.globals.update(
            catalogue=catalogue,
            links=_Links(catalogue, site_url),
            rehearsal=rehearsal,
            relbot_source=relbot_source,
            private_repository=catalogue.repository if private else None,
        )

    def download_page(self, gpus: Sequence[Gpu], matrix: Sequence[Cell]) -> str:
        by_gpu = sections(self._catalogue.builds, gpus)
        cards = card_table({section.arch: (*section.cards, *section.aliases) for section in by_gpu})
        builds = self._catalogue.builds
        menus = {
            "python": _newest_first([*_PYTHONS, *(build.key.python for build in builds)]),
            "system": [*(system.name for system in manylinux.table().systems), WINDOWS],
            "rocm": _newest_first([*_ROCMS, *(build.key.rocm for build in builds if build.key.rocm)]),
        }
        return self._render(
            "page.html.j2",
            ["page.css"],
            ["copy.js", "cards.js", "page.js"],
            sections=by_gpu,
            card_table=cards.model_dump(),
            matrix=matrix,
            menus=menus,
            official_guides=OFFICIAL_GUIDES,
        )

    def build_pages(self, tables: Mapping[str, OperatorTable]) -> dict[str, str]:
        """Renders each release's own page and its table of operators, by their paths in the site."""
        pages = {}
        as_html = cache(_as_html)  # it is slow, and most paragraphs and tables recur from build to build
        for build in self._catalogue.builds:
            record = "".join(map(as_html, _BETWEEN_BLOCKS.split(tables[build.tag].record)))
            pages[pip_files.build_page(build.tag)] = self._render(
                "build.html.j2", ["page.css"], ["copy.js"], build=build, record=record
            )
            if has_table(build):
                pages[pip_files.operators_page(build)] = self._operators_page(build, tables)
        return pages

    def _operators_page(self, build: Build, tables: Mapping[str, OperatorTable]) -> str:
        table, previous = tables[build.tag], last_on_that_card(build, self._catalogue.builds)
        return self._render(
            "operators.html.j2",
            ["page.css", "operators.css"],
            ["operators.js"],
            build=build,
            previous=previous,
            changes=changes(tables[previous.tag], table) if previous else [],
            reroutes=table.reroutes,
            operators=table.outcomes(),
            states=[state for state in WORST_FIRST if any(group.state == state for group in table.groups)],
            columns=_COLUMNS,
            tones=_TONES,
            remarks=_remarks,
        )

    def _render(self, template: str, styles: Sequence[str], scripts: Sequence[str], **values: object) -> str:
        style, script = "".join(map(_resource, styles)), "".join(map(_resource, scripts))
        page = self._environment.get_template(template)
        return page.render(values, style=style, script=script, policy=_policy(style, script))


def _newest_first(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=Version, reverse=True)


def _as_html(markdown: str) -> str:
    """Converts Markdown of the notes. Any HTML in it stays text."""
    return str(_markdown().render(markdown))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    converter = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    converter.validateLink = _is_link  # type: ignore[method-assign]
    return converter


def _is_link(url: str) -> bool:
    return str(url).startswith(("https://", "http://", "file:"))


def _remarks(outcomes: Mapping[str, Outcome]) -> list[tuple[list[str], Outcome]]:
    """What an operator's columns do not show: its details, and its results in other types."""
    types: dict[Outcome, list[str]] = {}
    for dtype, outcome in sorted(outcomes.items()):
        if outcome.detail or dtype not in _COLUMNS:
            types.setdefault(outcome, []).append(dtype)
    return [(dtypes, outcome) for outcome, dtypes in types.items()]


def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        line=cache(_line),  # most builds have the same notes
        rocm_choice=rocm_choice,
        needed_rocm=needed_rocm,
        system_names=system_names,
    )
    environment.tests["link"] = _is_link
    environment.tests["serves"] = lambda archs, arch: arch in archs.split(",")
    environment.globals.update(
        commands=commands,
        project_entries=project_entries,
        requirements=requirements,
        caveats=caveats,
        what_works=what_works,
        download_in_words=download_in_words,
        systems_in_words=systems_in_words,
        replacement=ranking.replacement,
        standing_words=STANDING_WORDS,
    )
    return environment


class _Links:
    """The addresses that the page shows."""

    def __init__(self, catalogue: Catalogue, site_url: str) -> None:
        self.site, self.issues = site_url, catalogue.issues
        self._repository = catalogue.repository
        self._by_url = {build.url: build for build in catalogue.builds}
        self._lasting = pip_files.lasting_folders(catalogue.builds)

    @property
    def source(self) -> str:
        """The source to name in `relbot install`."""
        return url2pathname(urlsplit(self._repository).path) if self.site.startswith("file:") else self.site

    def requirements(self, build: Build) -> str:
        return self.site + pip_files.site_folder(build) + pip_files.REQUIREMENTS_FILE

    def lasting_requirements(self, build: Build, arch: str) -> str | None:
        folder = pip_files.lasting_folder(build, arch, self._lasting)
        return folder and self.site + folder + pip_files.REQUIREMENTS_FILE

    def upgrade(self, requirements_url: str) -> str:
        return requirements_url.removesuffix(pip_files.REQUIREMENTS_FILE) + pip_files.UPGRADE_FILE

    def page(self, build: Build) -> str:
        """Links from the download page to a build's own."""
        return pip_files.build_page(build.tag)

    def operators(self, build: Build) -> str | None:
        """Links from the download page to a release's table, if it has one."""
        return pip_files.operators_page(build) if has_table(build) else None

    def build_at(self, release_url: str | None) -> Build | None:
        return self._by_url.get(release_url or "")


def _line(value: object) -> str:
    return text.shorten(text.one_line(str(value)), 1500)


@cache
def _resource(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _policy(style: str, script: str) -> str:
    return f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
