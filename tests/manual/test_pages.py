import re

import pytest

from relbot.config import loading, schema
from relbot.planning.targets import configured_targets
from relbot.readiness import toolchains
from relbot.recipes import schema as recipe_schema
from relbot.recipes.registry import Recipes
from tests.manual.pages import examples
from tests.support.tools import ROOT
from tests.workflows.repositories import configure

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE_CONFIGS = [
    pytest.param(example, id=f"{page.name}-{number}")
    for page in PAGES
    for number, example in enumerate(examples(page, "yaml"))
    if example.startswith("targets:")
]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!<|\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize(
    "section", [schema.Target, schema.Upstream, schema.Watch, schema.BuildSettings, schema.Publish]
)
def test_every_config_key_is_documented(section):
    text = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    assert [field.alias for field in section.model_fields.values() if f"`{field.alias}`" not in text] == []


@pytest.mark.parametrize("section", [recipe_schema.RecipeFile, recipe_schema.Rule])
def test_every_recipe_key_is_documented(section):
    text = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    assert [field.alias for field in section.model_fields.values() if f"`{field.alias}`" not in text] == []


def test_each_page_is_linked_from_another():
    linked = {
        (page.parent / path).resolve()
        for page in PAGES
        for path in re.findall(r"\]\(([\w./-]+\.md)", prose(page))
    }
    assert [page for page in PAGES if page.resolve() not in linked and page != ROOT / "README.md"] == []


def test_the_pages_that_the_code_names_exist():
    folders = ("relbot", "recipes", "workflow_templates", "tools", "benchmarks", ".github")
    suffixes = (".py", ".yml", ".j2", ".sh")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]
    named = {
        page for path in files for page in re.findall(r"(?<!/)docs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named and [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("example", EXAMPLE_CONFIGS)
def test_no_example_config_has_a_rocm_that_lacks_its_card(example, tmp_path):
    repository = loading.load(configure(tmp_path, example))
    recipes = Recipes(repository.data)
    assert list(toolchains.examine(configured_targets(repository, recipes), recipes)) == []
