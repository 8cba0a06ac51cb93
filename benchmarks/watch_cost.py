"""What watching costs: an idle watch's requests, `plan` against nvchecker, and `--help` against pip.

    pip install nvchecker && python -m benchmarks.watch_cost

Needs Gitea, as the tests do. Times are medians of interleaved runs.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from relbot.datafiles import DataFiles
from relbot.recipes.catalogue import Catalogue
from tests.support.gitea import Gitea
from tests.support.github_standin import GitHubStandIn
from tests.support.upstream import Index, World

BIN = Path(sys.executable).parent
TARGETS, RELEASES, REFS = 200, 1000, 50_000
BRANCHES = {"torch": "release/2.16", "torchvision": "release/0.29", "torchaudio": "release/2.11"}


def idle_watch(world):
    gpus = [gpu.arch for gpu in Catalogue(DataFiles()).gpus()][-20:]
    pythons = ["3.11", "3.12", "3.13", "3.14", "3.15"]
    world.configure(
        *({"arch": gpu, "python": pythons, "rocm": rocm} for gpu in gpus for rocm in ("7.1", "7.2"))
    )
    with GitHubStandIn() as hub:

        def relbot(command):
            arguments = [BIN / "relbot", command, "--json"]
            done = subprocess.run(
                arguments, cwd=world.root, env=os.environ | hub.env, capture_output=True, check=True
            )
            return json.loads(done.stdout)["builds"]

        tags = [build["tag"] for build in relbot("plan")]
        older = [f"torch2.{number}.0-cpu-cp312-r1-00000000" for number in range(RELEASES - len(tags))]
        for tag in tags + older:
            hub.add_release(tag)
        for tag in tags:
            hub.add_run(tag, conclusion="success")
        hub.requests.clear()
        started = time.perf_counter()
        states = [build["state"] for build in relbot("watch")]
        seconds = time.perf_counter() - started
        assert states == ["published"] * TARGETS
        requests = len(hub.api_requests)
        print(f"Idle watch, {TARGETS} targets, {RELEASES} releases: {requests} requests, {seconds:.1f} s")


def plan_against_nvchecker(world, folder, rounds):
    with Gitea() as gitea, Index() as index, GitHubStandIn() as hub:
        names = ("torch", "torchvision", "torchaudio", "rocm")
        urls = {name: gitea.create_repository(name, source=getattr(world, name).path) for name in names}
        _pad_refs(next(Path(gitea._home).rglob("torch.git")), world.torch.commit("v2.16.0"))
        index.add_real_releases()
        targets = [{"arch": arch, "rocm": "latest"} for arch in ("gfx906", "gfx1010", "gfx1150")]
        world.configure(*targets, upstream=urls | {"index": index.url})
        commands = {"relbot plan": [BIN / "relbot", "plan"]}
        for what, branches in [("tags and one release branch each", BRANCHES), ("tags only", {})]:
            config = folder / f"nvchecker-{len(branches)}.toml"
            config.write_text(_nvchecker_config(urls, branches))
            commands[f"nvchecker, {what}"] = [BIN / "nvchecker", "-c", config, "--failures"]
        race(commands, rounds, cwd=world.root, env=os.environ | hub.env)


def _nvchecker_config(urls, branches):
    entries = [(name, name, "include_regex = '(v|rocm-)[0-9.]+'") for name in urls]
    entries += [
        (f"{name}-branch", name, f'use_commit = true\nbranch = "{ref}"') for name, ref in branches.items()
    ]
    return "".join(
        f'[{title}]\nsource = "git"\ngit = "{urls[name]}"\n{how}\n' for title, name, how in entries
    )


def _pad_refs(repository, commit):
    """Like PyTorch's: a fifth are tags, and few are releases. Pushing them would take Gitea minutes."""
    names = (f"refs/tags/ciflow/trunk/{n}" if n % 5 == 0 else f"refs/heads/gh/{n}/head" for n in range(REFS))
    packed = repository / "packed-refs"
    assert not packed.exists()
    lines = "".join(f"{commit} {name}\n" for name in sorted(names))
    packed.write_text(f"# pack-refs with: peeled fully-peeled sorted \n{lines}")


def race(commands, rounds, **settings):
    samples = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            started, used = time.perf_counter(), _cpu_seconds()
            subprocess.run(command, capture_output=True, check=True, **settings)
            samples[name].append((time.perf_counter() - started, _cpu_seconds() - used))
    for name, (_warm_up, *runs) in samples.items():
        wall, cpu = (statistics.median(column) * 1000 for column in zip(*runs, strict=True))
        print(f"{name}: {wall:.0f} ms, {cpu:.0f} ms of CPU")


def _cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["RELBOT_CACHE_DIR"] = str(folder / "cache")
        world = World(folder)
        world.release_until()
        for name, branch in BRANCHES.items():
            getattr(world, name).add(branch)
        world.rocm.add("rocm-7.1.1", "rocm-7.2.4")
        idle_watch(world)
        plan_against_nvchecker(world, folder, rounds)
    race({"relbot --help": [BIN / "relbot", "--help"], "pip --version": [BIN / "pip", "--version"]}, rounds)


if __name__ == "__main__":
    main()
