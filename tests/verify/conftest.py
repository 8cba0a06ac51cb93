import json

import pytest


class Script:
    """Tells scripted_torch.py what to do, and reads back what it was asked."""

    def __init__(self, monkeypatch, journal):
        self._monkeypatch, self._journal = monkeypatch, journal
        monkeypatch.setenv("TEST_JOURNAL", str(journal))

    def set(self, actions):
        self._monkeypatch.setenv("TEST_SCRIPT", json.dumps(actions))

    def runs(self, task):
        lines = self._journal.read_text().splitlines() if self._journal.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["task"] == task]


@pytest.fixture
def script(monkeypatch, tmp_path):
    return Script(monkeypatch, tmp_path / "journal")
