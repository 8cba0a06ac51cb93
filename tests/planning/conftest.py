import pytest

from relbot.model.plan import Plan
from relbot.stores.folder import FolderStore
from tests.support.stores import new_release
from tests.support.upstream import release_files, world

__all__ = ["world"]


@pytest.fixture
def plan(relbot, world):
    """The builds of `relbot plan --json`."""

    def run(*arguments, code=0):
        outcome = relbot("plan", "--store", world.store, "--json", *arguments)
        assert outcome.code == code, outcome.err
        return outcome.json["builds"]

    return run


@pytest.fixture
def saved_plan(plan, tmp_path):
    def run(*arguments):
        path = tmp_path / "plan.json"
        path.unlink(missing_ok=True)
        plan("--out", path, *arguments)
        return Plan.load(path)

    return run


@pytest.fixture
def publish(saved_plan, world, tmp_path):
    """Plan one build, and put a release of it in the store."""

    def run(*arguments):
        made = saved_plan(*arguments)
        tag, files = release_files(tmp_path / "plan.json")
        FolderStore.create(world.store).publish(new_release(tmp_path / "assets", tag, files))
        return made

    return run
