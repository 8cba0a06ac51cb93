import pytest

from relbot.publish import wheels
from tests.support.stores import hub, pauses, store  # noqa: F401


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def twine_check_only_when_asked(request, monkeypatch):
    """It starts a Python, which takes longer than all the rest of a publish."""
    if "with_twine_check" not in request.fixturenames:
        monkeypatch.setattr(wheels, "_twine_check", lambda paths: None)


@pytest.fixture
def with_twine_check():
    pass


@pytest.fixture
def where(store):  # noqa: F811
    """The options that name `store`."""
    return [] if store.actions else ["--store", store.path]
