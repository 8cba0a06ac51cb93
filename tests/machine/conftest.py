import pytest

from tests.support.machines import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "root").use(monkeypatch)
