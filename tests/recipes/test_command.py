import json
import socket
import subprocess
import sys

import pytest

from relbot.upstream.table import known_releases
from tests.recipes.headers import lay_out
from tests.support.tools import linux_only

CONFIG = """
targets:
  - {arch: 890M, python: 3.13, rocm: 7.2.4, env: {USE_DISTRIBUTED: 1}, drop-rules: mkl, extras: triton}
  - {arch: gfx1150, python: 3.12, rocm: 10.1, toolchain: pip}
"""


def test_json_needs_no_network_and_no_config(relbot, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    data = relbot("recipe", "--arch", "RX 5700 XT", "--torch", "v2.7.0", "--python", "cp311", "--json").json
    assert [data[key] for key in ("arch", "torch", "python", "rocm")] == [
        "gfx1010",
        "2.7.0",
        "3.11",
        "10.2.0",
    ]
    assert list(data["projects"]) == ["torch", "torchvision", "torchaudio"]
    assert all({"env", "requires", "patches"} <= set(project) for project in data["projects"].values())
    assert data["projects"]["torch"]["patches"][0]["name"] == "ck-gfx101x.yml"
    assert {"id", "text", "evidence", "is_tip"} == set(data["notes"][0])


def test_defaults_and_empty_options(relbot):
    data = relbot("recipe", "--arch", "cpu", "--torch", "", "--os", "", "--rocm", "7.2", "--json").json
    assert (data["torch"], data["rocm"]) == (str(max(known_releases("torch"))), None)
    assert data["python"] == f"3.{sys.version_info.minor}"


def test_text_names_the_rules_and_warns_on_stderr(relbot):
    outcome = relbot("recipe", "--arch", "rx580", "--torch", "release/2.9")
    assert outcome.code == 0
    assert outcome.out.startswith("gfx803, torch 2.9.0")
    assert "USE_ROCM_CK_GEMM=0" in outcome.out
    assert "no-ck-gemm" in outcome.out
    assert "Released only after a GPU test\n  An unpatched rocBLAS" in outcome.out
    assert "warning: Upstream tests torch" in relbot("recipe", "--arch", "rx580", "--rocm", "6.4").err


def test_the_nearest_target_of_the_config_counts(relbot, write):
    write(".github/relbot.yml", CONFIG)
    first = relbot("recipe", "--json").json
    assert (first["python"], first["rocm"]) == ("3.13", "7.2.4")
    assert first["projects"]["torch"]["env"]["USE_DISTRIBUTED"] == "1"
    assert first["projects"]["torch"]["requires"] == []
    assert "triton" in first["projects"]
    for choice in (["--rocm", "10.1.0"], ["--python", "3.12"], ["--toolchain", "pip"]):
        second = relbot("recipe", "--arch", "gfx1150", *choice, "--json").json
        assert (second["toolchain"], second["projects"]["torch"]["env"]["USE_DISTRIBUTED"]) == ("pip", "0")
    assert "triton" not in relbot("recipe", "--arch", "gfx1151", "--json").json["projects"]


def test_faults_name_the_file_that_has_them(relbot, write):
    write(".github/relbot.yml", "targets:\n  - python: 3.12\n    arch: gfx9006\n")
    assert "relbot.yml:3: There is no recipe for 'gfx9006'" in relbot("recipe").err
    write("recipes/mine.yml", "rulez: []")
    outcome = relbot("recipe")
    assert (outcome.code, "mine.yml:1" in outcome.err, "relbot.yml" in outcome.err) == (2, True, False)


@linux_only
def test_a_real_shell_gets_exactly_the_values(relbot, write, tmp_path):
    awkward = "a 'b' \"c\" $(touch ran) `touch ran` ${HOME}\n; touch ran"
    target = {
        "arch": ["gfx906", "gfx1010"],
        "python": "3.12",
        "rocm": "7.2",
        "env": {"ODD": awkward, "IN": "{rocm_path}/x y"},
    }
    write(".github/relbot.yml", json.dumps({"targets": [target]}))
    rule = {
        "id": "mine",
        "project": "torchaudio",
        "env": {"ODD": "x\ntouch ran"},
        "steps": [["a\ntouch ran"]],
    }
    write("recipes/mine.yml", json.dumps({"amends": "base", "rules": [rule]}))
    script = relbot("recipe", "--shell").out + "env -0"
    given = {"ROCM_PATH": "/my rocm", "HSA_OVERRIDE_GFX_VERSION": "10.3.0", "VIRTUAL_ENV": "/venv"}
    output = subprocess.run(
        ["/bin/sh", "-euc", script], env=given, capture_output=True, text=True, check=True
    )
    env = dict(entry.split("=", 1) for entry in output.stdout.split("\0") if entry)
    assert (env["ODD"], env["IN"], env["PYTORCH_ROCM_ARCH"]) == (awkward, "/my rocm/x y", "gfx1010;gfx906")
    assert (env["FORCE_CUDA"], env["CMAKE_PREFIX_PATH"].split(":")[0]) == ("1", "/venv")
    assert "HSA_OVERRIDE_GFX_VERSION" not in env
    assert not (tmp_path / "ran").exists()


def test_apply_reads_the_checkouts_version(relbot, tmp_path):
    checkout = lay_out(tmp_path / "torch", {"version.txt": "2.10.0a0\n"})
    assert (
        "2.10.0 needs no patch"
        in relbot("recipe", "--arch", "gfx906", "--rocm", "7.2", "--apply", checkout).out
    )
    other = relbot("recipe", "--arch", "gfx906", "--torch", "2.11", "--apply", checkout)
    assert "The checkout is torch 2.10.0" in other.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Add --arch"),
        (["--arch", "vega"], "fits several"),
        (["--arch", "gfx906", "--torch", "newest"], "not a torch version"),
        (["--arch", "gfx906", "--apply", "absent"], "not a folder"),
        (["--arch", "gfx906", "--apply", "."], "no version.txt"),
    ],
)
def test_bad_usage(relbot, arguments, said):
    outcome = relbot("recipe", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


def test_without_a_target_the_recipe_is_for_this_machines_system(relbot, monkeypatch):
    monkeypatch.setattr("relbot.host.SYSTEM", "windows")
    shown = relbot("recipe", "--arch", "gfx1151", "--json").json
    assert (shown["os"], shown["projects"]["torch"]["env"]["DISTUTILS_USE_SDK"]) == ("windows", "1")
    assert relbot("recipe", "--arch", "gfx1151", "--os", "linux", "--json").json["os"] == "linux"


@pytest.mark.parametrize(
    ("options", "runtime"),
    [
        ([], "sdk"),
        (["--toolchain", "system"], "system"),
        (["--rocm", "7.2"], "system"),
        (["--runtime", "wheel", "--os", "linux"], "wheel"),
        (["--rocm", "10.3.0a20261102"], "sdk"),
    ],
)
def test_only_the_users_own_rocm_needs_kernels(relbot, options, runtime):
    shown = relbot("recipe", "--arch", "gfx906", "--json", *options).json
    assert (shown["runtime"], bool(shown["kernels"])) == (runtime, runtime == "system")


@pytest.mark.parametrize("url", ["kernels/gfx906.zip", "file:///srv/gfx906.zip"])
def test_a_recipes_kernel_archive_may_be_a_file(resolve, write, url):
    rule = {"id": "mine", "kernels": {"url": url, "sha256": "a" * 64}}
    write("recipes/mine.yml", json.dumps({"amends": "gfx906", "rules": rule}))
    archive = resolve().kernels.archive
    assert (archive.name, archive.url) == ("gfx906.zip", url)
