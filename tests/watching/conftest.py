import pytest

from relbot.model.manifest import Failure
from tests.support.stores import hub, pauses
from tests.support.upstream import release_files, world

__all__ = ["hub", "pauses", "world"]

COMPILE_LOG = """\
[812/1755] Building CXX object caffe2/CMakeFiles/torch_cpu.dir/Blas.cpp.o
FAILED: caffe2/CMakeFiles/torch_hip.dir/bgemm.hip.o
ck/amd_buffer_addressing.hpp:33:48: error: use of undeclared identifier 'CK_BUFFER_RESOURCE_3RD_DWORD'
ninja: build stopped: subcommand failed.
"""
NETWORK_LOG = "fatal: unable to access 'https://example.org/fbgemm/': Could not resolve host: example.org\n"


class Runner:
    """Plays a dispatched run: its plan and report jobs are relbot's real commands, its build is not."""

    def __init__(self, relbot, hub, folder, monkeypatch):
        self._relbot, self._hub, self._folder, self._monkeypatch = relbot, hub, folder, monkeypatch

    @property
    def waiting(self):
        return [dispatch for dispatch in self._hub.dispatches if dispatch.run.status != "completed"]

    def passes(self, dispatch):
        if self._plan(dispatch):
            self._hub.add_release(*release_files(self._job / "plan.json"))
            self.report(dispatch, build="success", publish="success")
        dispatch.run.finish("success")

    def fails(self, dispatch, log=COMPILE_LOG, message="ninja stopped with exit code 1.", *, finish=True):
        self._plan(dispatch)
        Failure(step="build torch", message=message).save(self._job / "dist/failure.json")
        (self._job / "dist/build.log").write_text(log)
        dispatch.run.add_job("build", "failure", "Build", log=log.encode())
        if finish:
            self.report(dispatch, build="failure")
            dispatch.run.finish("failure")

    def is_lost(self, dispatch, conclusion="failure", *, reported=True, started=True):
        self._plan(dispatch)
        dispatch.run.add_job("plan", "success")
        dispatch.run.add_job("build", conclusion, started=started)
        if reported:
            self.report(dispatch, build=conclusion)
        dispatch.run.finish(conclusion)

    def report(self, dispatch, *, check=True, **results):
        self._monkeypatch.setenv("GITHUB_RUN_ID", str(dispatch.run.id))
        jobs = [f"--job={name}={result}" for name, result in ({"plan": "success"} | results).items()]
        plan, tag = self._job / "plan.json", dispatch.inputs.get("tag", "")
        outcome = self._relbot("report", self._job / "dist", "--plan", plan, "--tag", tag, *jobs)
        assert outcome.code == 0 or not check, outcome.err
        return outcome

    def _plan(self, dispatch):
        self._job = self._folder / f"run-{dispatch.run.id}"
        self._monkeypatch.setenv("GITHUB_RUN_ID", str(dispatch.run.id))
        chosen = [f"--{name}={dispatch.inputs[name]}" for name in ("arch", "python", "torch", "rocm", "os")]
        chosen += ["--rebuild"] * ("rebuild" in dispatch.inputs)
        outcome = self._relbot("plan", "--out", self._job / "plan.json", *chosen)
        assert outcome.code == 0, outcome.err
        return (self._job / "plan.json").exists()


@pytest.fixture
def runner(relbot, hub, world, tmp_path, monkeypatch):
    return Runner(relbot, hub, tmp_path, monkeypatch)


@pytest.fixture
def watch(relbot, hub, world):
    """The states after one watch."""

    def run(*arguments, code=0):
        outcome = relbot("watch", "--json", *arguments)
        assert outcome.code == code, outcome.err
        return [build["state"] for build in outcome.json["builds"]]

    return run
