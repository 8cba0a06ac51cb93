"""Runs one job of a generated workflow as a self-hosted runner would, with or without its `container`.

act needs Docker for that key. Here bubblewrap enters a Debian root instead, and the folders, mounts and
variables follow actions/runner's ContainerOperationProvider.cs and StepHost.cs. Of the container's
`options`, none is applied.
"""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from tests.support import debian, expressions
from tests.support.tools import need_tool

USER, HOME = 1500, "/home/runner"
_SHELLS = {None: ["sh", "-e"], "bash": ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail"]}
_AS_USER = [f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
# What Docker leaves to a container's root by default.
_AS_ROOT = [
    "--bounding-set=-all,+audit_write,+chown,+dac_override,+fowner,+fsetid,+kill,+mknod,+net_bind_service,"
    "+net_raw,+setfcap,+setgid,+setpcap,+setuid,+sys_chroot"
]
_STEP_SECONDS = 900


@dataclass
class Result:
    status: str = "success"  # or failure, cancelled, lost
    steps: dict[str, str] = field(default_factory=dict)  # a step that was skipped is absent
    logs: dict[str, str] = field(default_factory=dict)

    def assert_status(self, expected):
        log = "\n".join(f"[{name}: {self.steps[name]}]\n{text[-4000:]}" for name, text in self.logs.items())
        assert self.status == expected, log


class Runner:
    def __init__(self, folder, machine, images, origin, *readable):
        """`machine` and `images` are Debian roots. Jobs see `origin` and `readable` where they are."""
        self.folder, self.images, self.origin = folder, images, origin
        self.machine, self.readable = debian.copy(machine, folder / "machine"), [origin, *readable]
        for path in self.readable:  # bubblewrap would make these for root alone
            (self.machine / path.relative_to("/")).mkdir(parents=True, exist_ok=True)
        self.home, self.volumes = folder / "home", folder / "volumes"
        self.work = self.home / "_work"
        for path in (self.home, self.work, *(self.work / name for name in ("_temp", "_tool", "wheels"))):
            _give(path)
        _give(self.work / "wheels/wheels")
        (folder / "actions").mkdir()
        for file in (need_tool("uv"), *Path(__file__).parent.glob("*_actions.py")):
            shutil.copy(file, folder / "actions")

    def as_user(self, command):
        """Runs a command on the host, as the runner's user."""
        with _started(self.machine, ["--bind", self.home, HOME]) as enter:
            command = [*enter(HOME, _AS_USER), "sh", "-c", f"exec 2>&1; {command}"]
            return subprocess.run(command, env={"PATH": debian.PATH}, stdout=subprocess.PIPE, text=True)

    def take(self, workflow, name, run, context, env, *, stop=None):
        """Runs a job, whose artifacts are in `run`. With `stop`, (status, text), that text ends its step."""
        job, context = workflow["jobs"][name], {"runner.os": "Linux", **context}
        container = job.get("container", {})
        image = expressions.fill(container.get("image", ""), context)
        self.as_user("rm -rf _work/_temp/*")  # the real runner also passes over what it cannot delete
        subprocess.run(["chown", "-R", f"{USER}:{USER}", run], check=True)
        mounts = ["--bind", run, "/mnt/run", "--ro-bind", self.folder / "actions", "/mnt/actions"]
        mounts += [part for path in self.readable for part in ("--ro-bind", path, path)]
        if image:
            root = debian.copy(self.images[image], self.folder / "container")
            mounts += self._container_mounts(container)
            work, who, own = "/__w", _AS_ROOT, {"HOME": "/github/home", **container.get("env", {})}
        else:
            root, work, who, own = self.machine, f"{HOME}/_work", _AS_USER, {"HOME": HOME}
            mounts += ["--bind", self.home, HOME]
        variables = {**debian.environment(), **self._variables(work), **env}
        for layer in (own, workflow["env"], job.get("env", {})):
            variables |= {key: expressions.fill(value, context) for key, value in layer.items()}
        try:
            with _started(root, mounts) as enter:
                running = _Job(self.work, work, enter(f"{work}/wheels/wheels", who), variables, context, stop)
                running.run_steps(job["steps"], workflow.get("defaults", {}).get("run", {}).get("shell"))
        finally:
            if image:
                shutil.rmtree(root)
        return running.result

    def _container_mounts(self, container):
        mounts = ["--bind", self.work, "/__w"]
        for name in ("home", "workflow"):
            mounts += ["--bind", _give(self.work / f"_temp/_github_{name}"), f"/github/{name}"]
        for volume in container.get("volumes", ()):
            name, target = volume.split(":")
            assert "/" not in name, "only named volumes are imitated"
            (self.volumes / name).mkdir(parents=True, exist_ok=True)
            mounts += ["--bind", self.volumes / name, target]
        return mounts

    def _variables(self, work):
        return {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": f"{work}/wheels/wheels",
            "RUNNER_TEMP": f"{work}/_temp",
            "RUNNER_TOOL_CACHE": f"{work}/_tool",
            "STANDIN_ORIGIN": f"file://{self.origin}",
            "STANDIN_RUN": "/mnt/run",
            "STANDIN_UV_FOLDER": "/mnt/actions",
            "UV_PYTHON_DOWNLOADS": "never",  # they come from GitHub
        }


class _Job:
    def __init__(self, work, seen_as, enter, env, context, stop):
        self.work, self.seen_as, self.enter, self.env, self.stop = work, seen_as, enter, env, stop
        self.context, self.result = context, Result()

    def run_steps(self, steps, shell=None):
        for step in steps:
            status = self.result.status
            context = {f"{each}()": status == each for each in ("success", "failure", "cancelled")}
            context |= {"always()": True, **self.context}
            if status == "lost" or not expressions.holds(step.get("if", "success()"), context):
                continue
            if step.get("uses", "").startswith("./"):
                action = YAML(typ="safe").load(self.work / "wheels/wheels" / step["uses"] / "action.yml")
                self.run_steps(action["runs"]["steps"])
                continue
            name = step.get("name") or step["uses"].partition("@")[0]
            outcome, self.result.logs[name] = self._run(step, step.get("shell", shell), context)
            self.result.steps[name] = outcome
            if outcome != "success" and status == "success" and not step.get("continue-on-error"):
                self.result.status = outcome

    def _run(self, step, shell, context):
        env = self.env | {key: expressions.fill(value, context) for key, value in step.get("env", {}).items()}
        folder = _give(self.work / f"_temp/step-{time.monotonic_ns()}")
        seen_as = f"{self.seen_as}/_temp/{folder.name}"
        for name in ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"):
            _give(folder / name, "")
            env[name] = f"{seen_as}/{name}"
        if "run" in step:
            _give(folder / "script.sh", expressions.fill(step["run"], context))
            command = [*_SHELLS[shell], f"{seen_as}/script.sh"]
        else:
            inputs = {key: expressions.fill(value, context) for key, value in step["with"].items()}
            env["INPUTS"] = json.dumps(inputs)
            command = ["/usr/bin/python3", "-B", "/mnt/actions/runner_actions.py", step["uses"].split("@")[0]]
        log = _give(folder / "log", "")
        with log.open("a") as output:
            child = subprocess.Popen(
                [*self.enter, *command], env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        outcome = self._wait(child, log)
        for added in (folder / "GITHUB_PATH").read_text().splitlines():
            self.env["PATH"] = f"{added}:{self.env['PATH']}"
        self.env |= dict(line.split("=", 1) for line in (folder / "GITHUB_ENV").read_text().splitlines())
        return outcome, log.read_text()

    def _wait(self, child, log):
        deadline = time.monotonic() + _STEP_SECONDS
        while child.poll() is None:
            assert time.monotonic() < deadline, log.read_text()[-4000:]
            if self.stop and self.stop[1] in log.read_text():
                # The runner signals `docker exec`, which passes nothing on: the step's process carries on.
                return self.stop[0]
            time.sleep(0.1)
        return "failure" if child.returncode else "success"


@contextmanager
def _started(root, mounts):
    """Keeps `root` running, and gives the start of a command that joins it. Its end ends every process."""
    command = [*debian.bwrap(root, *mounts), "sh", "-c", "echo started; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline() == b"started\n"
        first = psutil.Process(keeper.pid).children()[0]
        join = [need_tool("nsenter"), f"--target={first.pid}", "--mount", "--pid", "--root", "--wd"]
        try:
            yield lambda folder, who: [*join, "setpriv", *who, "env", f"--chdir={folder}"]
        finally:
            first.kill()


def _give(path, content=None):
    """Makes a folder, or a file with `content`, as the runner's user would."""
    path.mkdir(parents=True, exist_ok=True) if content is None else path.write_text(content)
    os.chown(path, USER, USER)
    return path
