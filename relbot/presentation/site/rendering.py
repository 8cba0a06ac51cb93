"""Renders the download page and the operator tables. All is in the HTML; scripts only narrow it down."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relbot import text
from relbot.model.catalogue import Build, Catalogue
from relbot.model.names import CONSTRAINTS_FILE, NOTES_FILE
from relbot.model.operators import WORST_FIRST
from relbot.model.status import Cell
from relbot.presentation.caveats import caveats, what_works
from relbot.presentation.notes import commands, pip_files, project_entries
from relbot.presentation.notes.requirements import OFFICIAL_GUIDES, requirements
from relbot.presentation.site.operator_tables import (
    OperatorTable,
    Outcome,
    changes,
    has_table,
    last_on_that_card,
)
from relbot.presentation.site.sections import rocm_choice, sections
from relbot.recipes.card_table import card_table
from relbot.recipes.registry import Gpu

if TYPE_CHECKING:
    import jinja2

_COLUMNS = ("float32", "float16", "bfloat16", "int32", "int64")
_TONES = {"passed": "good", "rerouted": "warn", "refused": "bad", "error": "bad", "wrong": "bad"}


def render_page(
    catalogue: Catalogue,
    gpus: Sequence[Gpu],
    matrix: Sequence[Cell],
    *,
    site_url: str,
    rehearsal: bool,
    private: bool,
    relbot_source: str | None,
) -> str:
    environment = _environment(catalogue, site_url)
    environment.globals.update(
        relbot_source=relbot_source, private_repository=catalogue.repository if private else None
    )
    style, script = _resource("page.css"), _resource("cards.js") + _resource("page.js")
    by_gpu = sections(catalogue.builds, gpus)
    cards = card_table({section.arch: (*section.cards, *section.aliases) for section in by_gpu})
    return environment.get_template("page.html.j2").render(
        catalogue=catalogue,
        sections=by_gpu,
        card_table=cards.model_dump(),
        matrix=matrix,
        rehearsal=rehearsal,
        official_guides=OFFICIAL_GUIDES,
        style=style,
        script=script,
        policy=_policy(style, script),
    )


def render_operator_pages(
    catalogue: Catalogue, tables: Mapping[str, OperatorTable], site_url: str
) -> dict[str, str]:
    """Renders the table of each release that has one, by its path in the site."""
    if not tables:
        return {}
    template = _environment(catalogue, site_url).get_template("operators.html.j2")
    style, script = _resource("page.css") + _resource("operators.css"), _resource("operators.js")
    pages = {}
    for build in filter(has_table, catalogue.builds):
        table, previous = tables[build.tag], last_on_that_card(build, catalogue.builds)
        pages[pip_files.operators_page(build)] = template.render(
            build=build,
            previous=previous,
            changes=changes(tables[previous.tag], table) if previous else [],
            reroutes=table.reroutes,
            operators=table.outcomes(),
            states=[state for state in WORST_FIRST if any(group.state == state for group in table.groups)],
            columns=_COLUMNS,
            tones=_TONES,
            remarks=_remarks,
            style=style,
            script=script,
            policy=_policy(style, script),
        )
    return pages


def _remarks(outcomes: Mapping[str, Outcome]) -> list[tuple[list[str], Outcome]]:
    """What an operator's columns do not show: its details, and its results in other types."""
    types: dict[Outcome, list[str]] = {}
    for dtype, outcome in sorted(outcomes.items()):
        if outcome.detail or dtype not in _COLUMNS:
            types.setdefault(outcome, []).append(dtype)
    return [(dtypes, outcome) for outcome, dtypes in types.items()]


def _environment(catalogue: Catalogue, site_url: str) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(line=_line, rocm_choice=rocm_choice)
    environment.tests["link"] = lambda url: str(url).startswith(("https://", "http://", "file:"))
    environment.tests["serves"] = lambda archs, arch: arch in archs.split(",")
    environment.globals.update(
        commands=commands,
        project_entries=project_entries,
        requirements=requirements,
        caveats=caveats,
        links=_Links(catalogue, site_url),
        what_works=what_works,
    )
    return environment


class _Links:
    """The addresses that the page shows."""

    def __init__(self, catalogue: Catalogue, site_url: str) -> None:
        self.site, self.issues = site_url, catalogue.issues
        self._repository = catalogue.repository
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

    def operators(self, build: Build) -> str | None:
        """Links from the download page to a release's table, if it has one."""
        return pip_files.operators_page(build) if has_table(build) else None

    def constraints(self, build: Build) -> str:
        return build.asset_url(CONSTRAINTS_FILE)

    def notes(self, release_url: str) -> str:
        """Links to a release's notes. In a folder store that is a file, as servers may not list folders."""
        return release_url if self.issues else f"{release_url}/{NOTES_FILE}"


def _line(value: object) -> str:
    return text.shorten(text.one_line(str(value)), 1500)


def _resource(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _policy(style: str, script: str) -> str:
    return f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
