"""Renders the download page. All of it is in the HTML; the script only narrows it down to one build."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from urllib.parse import urlsplit
from urllib.request import url2pathname

from relbot import text
from relbot.model.catalogue import Build, Catalogue
from relbot.model.names import CONSTRAINTS_FILE, NOTES_FILE
from relbot.model.status import Cell
from relbot.presentation.caveats import caveats
from relbot.presentation.notes import commands, pip_files, project_entries
from relbot.presentation.notes.requirements import OFFICIAL_GUIDES, requirements
from relbot.presentation.site.sections import rocm_choice, sections
from relbot.recipes.card_table import card_table
from relbot.recipes.registry import Gpu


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
        relbot_source=relbot_source,
        private_repository=catalogue.repository if private else None,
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
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
    )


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

    def constraints(self, build: Build) -> str:
        return build.asset_url(CONSTRAINTS_FILE)

    def notes(self, release_url: str) -> str:
        """Links to a release's notes. In a folder store that is a file, as servers may not list folders."""
        return release_url if self.issues else f"{release_url}/{NOTES_FILE}"


def _line(value: object) -> str:
    return text.shorten(text.one_line(str(value)), 1500)


def _resource(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
