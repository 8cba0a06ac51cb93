import pytest

from relbot.datafiles import DataFiles
from relbot.presentation.site.pipeline import build_site
from relbot.recipes.registry import Recipes
from relbot.stores.folder import FolderStore
from tests.support.installing import environment, rival, web  # noqa: F401
from tests.support.stores import hub, pauses  # noqa: F401

RECIPES = Recipes(DataFiles())


@pytest.fixture
def store(tmp_path):
    return FolderStore.create(tmp_path / "store")


def build(store, site_url=None, out=None, **options):
    out = out or store.path / "site"
    return build_site(store, out, recipes=RECIPES, site_url=site_url or store.site_url, **options)
