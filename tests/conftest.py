import gc
import json
import os
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pytest
from hypothesis import settings

from relbot.cli import main

pytest.register_assert_rewrite("tests.support")
from tests.support.sdk import write_recommended_pages  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # as relbot's entry point does


@pytest.fixture(autouse=True, scope="session")
def amds_pages(tmp_path_factory):
    """No test reaches AMD. A config with no index of its own reads pages that list what is recommended."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELBOT_ROCM_INDEX", write_recommended_pages(tmp_path_factory.mktemp("amd")))
        yield


@pytest.fixture(autouse=True, scope="session")
def less_overhead():
    with pytest.MonkeyPatch.context() as patch:
        # Without this, requests reads the whole environment twice for each call of a stand-in.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        patch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", direct])))
        patch.setenv("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's large tensors
        yield


@pytest.fixture(autouse=True, scope="session")
def templates_compiled_once():
    """Every command makes its own Jinja environment. One text under one name always gives the same code."""
    compile_anew, compiled = jinja2.Environment.compile, {}

    def compile_once(environment, *source_and_names):
        if source_and_names not in compiled:
            compiled[source_and_names] = compile_anew(environment, *source_and_names)
        return compiled[source_and_names]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2.Environment, "compile", compile_once)
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's token, repository or cache, nor the job that runs the tests."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "RUNNER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("RELBOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("RELBOT_DEBUG", "1")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def relbot(capfd):
    """Runs the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capfd.readouterr())

    return run


_collected: set[Path] = set()


def pytest_itemcollected(item):
    _collected.add(item.path)


def pytest_collection_modifyitems(config, items):
    """A whole run fails if a test file gave no test: by its folder's name, its own, or its functions'."""
    if config.args_source is not pytest.Config.ArgsSource.TESTPATHS:
        return
    tests = Path(__file__).parent
    files = [path for path in tests.rglob("*.py") if not path.is_relative_to(tests / "data")]
    meant = {path for path in files if path.name.startswith("test_") or b"\ndef test_" in path.read_bytes()}
    if missed := sorted(str(path.relative_to(tests)) for path in meant - _collected):
        raise pytest.UsageError(f"pytest collected no test from {', '.join(missed)}.")


@pytest.fixture(autouse=True)
def locks_resolved_only_when_asked(request, monkeypatch):
    """Each publish would otherwise start uv, and ask the package index."""
    if "with_a_real_lock" not in request.fixturenames:
        monkeypatch.setattr("relbot.publish.lock._resolve", lambda *_: [])


@pytest.fixture
def with_a_real_lock():
    pass
