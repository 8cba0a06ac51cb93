import pytest

from relbot.rehearsal import history
from tests.support.stores import hub, pauses
from tests.support.upstream import world
from tests.workflows.conftest import wheel

__all__ = ["hub", "pauses", "wheel", "world"]


def push(root, branch="main"):
    history.commit(root, "Change the wheels")
    history.git(root, "push", "--quiet", "origin", f"HEAD:{branch}")


@pytest.fixture
def ready(relbot, world, hub, wheel, tmp_path):
    """A maintainer's clone and its GitHub, with nothing in the way of a release."""
    world.release_until()
    (world.root / wheel.name).write_bytes(wheel.read_bytes())
    world.configure(**{"relbot-source": wheel.name})
    assert relbot("generate").code == 0
    history.start(world.root)
    history.git(tmp_path, "init", "--quiet", "--bare", "--template=", "remote.git")
    history.git(world.root, "remote", "add", "origin", tmp_path / "remote.git")
    push(world.root)
    hub.site.mkdir()
    hub.settings.admin, hub.settings.approval = True, "all_external_contributors"
    hub.settings.add_runner("GFX906")
    return world
