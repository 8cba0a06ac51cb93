"""`relbot install` in a project, proved with the real uv and Poetry."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from relbot.client.environment import projects, pyproject
from relbot.client.environment.installed import InstalledRelease
from relbot.client.environment.projects import Project
from relbot.errors import MachineError
from relbot.model.catalogue import Build
from relbot.model.names import ReleaseTag
from relbot.model.packages import Package
from relbot.model.receipt import RECEIPT_PATH, EditedProject, Receipt
from relbot.model.recipe import Advice
from relbot.presentation.notes import project_entries
from tests.support.downloads import amd_runtime, make_release, packed_runtime, sha256, wheel
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, Environment
from tests.support.tools import ROOT, need_tool

UV = f"""\
[project]
name = "app"
version = "1"
requires-python = ">={PYTHON}"
dependencies = [
    "torch>=2.6",  # for the model
    "filelock",
]

[tool.uv]
package = false
"""
POETRY = UV.replace("[tool.uv]\npackage =", "[tool.poetry]\npackage-mode =")
OLD_POETRY = f"""\
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^{PYTHON}"
Torch = "^2.6"  # for the model
"""
SOURCE = '\n[[tool.poetry.source]]\nname = "rival"\nurl = "{}"\n'


@pytest.fixture
def app(tmp_path, monkeypatch, rival):
    """The project's folder, which is the current one. No environment is active."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_NO_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    settings = {
        "XDG_CONFIG_HOME": tmp_path / "xdg",
        "UV_PYTHON_DOWNLOADS": "never",
        "POETRY_CACHE_DIR": tmp_path / "poetry",
        "POETRY_DATA_DIR": tmp_path / "poetry",
        "POETRY_KEYRING_ENABLED": "false",
        "POETRY_VIRTUALENVS_OPTIONS_NO_PIP": "true",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    return tmp_path / "app"


@pytest.fixture
def release(hub):
    def add(torch="2.10.0", shipping=None, published=()):
        shipping = shipping or packed_runtime()
        tag = "cp{0}-cp{0}-linux_x86_64".format(PYTHON.replace(".", ""))
        plan = {"advice": Advice(runtime_env={"A": torch})}
        manifest, assets = make_release(
            torch, python=PYTHON, wheel_tag=tag, shipping=shipping, packaged=True, plan=plan
        )
        manifest = manifest.model_copy(update={"packages": (*manifest.packages, *published)})
        hub.add_release(str(manifest.plan.tag), assets | {"manifest.json": manifest.to_json().encode()})
        if shipping[-1] and not hub.published(manifest.runtime.tag):
            hub.add_release(manifest.runtime.tag, shipping[-1])
        return manifest

    return add


def run(tool, *arguments):
    result = subprocess.run([need_tool(tool), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def seen_by(*python):
    return run(*python, "-c", "import os, torch; print(torch.__version__, os.getenv('A'))")


def test_uv_keeps_our_torch_through_sync_lock_upgrade_and_a_new_environment(relbot, hub, release, app, web):
    (app / "pyproject.toml").write_text(UV)
    web.add_index("rival", wheel("relbot-settings", "99"), wheel("rocm-sdk-device-gfx1010", "7.14.0"))
    first = release()
    run("uv", "sync")
    offer = relbot("install", hub.repository, "--yes", "--no-constraint").err
    assert "`--pyproject`" in offer and (app / "pyproject.toml").read_text() == UV
    assert seen_by("uv", "run", "python") == f"{NEWER_CUDA_TORCH} None"  # what the entries prevent

    assert relbot("install", "--pyproject").code == 0
    run("uv", "lock", "--upgrade"), run("uv", "sync")
    assert seen_by("uv", "run", "python") == f"{first.wheels[0].version} 2.10.0"
    assert '    "torch>=2.6",  # for the model\n' in (app / "pyproject.toml").read_text()

    second = release("2.11.0", amd_runtime(web))
    assert relbot("install", "--pyproject").code == 0
    assert "these entries" not in relbot("install").err
    assert "relbot-rocm-runtime" not in (app / "pyproject.toml").read_text()
    fresh = ("uv", "run", "--isolated", "python")
    assert seen_by("uv", "run", "python") == seen_by(*fresh) == f"{second.wheels[0].version} 2.11.0"
    assert not re.search("rival/(rocm|relbot)", (app / "uv.lock").read_text())
    assert not [path for path in web.requests if re.match(r"/rival/(rocm|relbot).*\.whl", path)]

    assert relbot("uninstall", "--yes").code == 0
    assert (app / "pyproject.toml").read_text() == UV


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "amd"),
    [
        (POETRY, False),
        (OLD_POETRY, False),
        (POETRY, True),
    ],
    ids=["poetry-2", "own-table", "amd"],
)
def test_poetry_keeps_our_torch(relbot, hub, release, app, rival, web, start, amd):
    start += SOURCE.format(rival)
    (app / "pyproject.toml").write_text(start)
    manifest = release(shipping=amd_runtime(web) if amd else None)
    run("poetry", "install")  # makes an environment outside the project, with the index's torch
    outcome = relbot("install", hub.repository, "--yes", "--pyproject")
    assert outcome.code == 0 and f"replaces {NEWER_CUDA_TORCH}" in outcome.err, outcome.err
    run("poetry", "install")
    assert seen_by("poetry", "run", "python") == f"{manifest.wheels[0].version} 2.10.0"
    manifest = release("2.11.0")
    assert (outcome := relbot("install", "--pyproject")).code == 0, outcome.err
    run("poetry", "install")
    assert seen_by("poetry", "run", "python") == f"{manifest.wheels[0].version} 2.11.0"
    if amd:  # as in a new environment
        Path(run("poetry", "env", "info", "--path"), RECEIPT_PATH).unlink()
    assert (outcome := relbot("uninstall", "--yes")).code == 0, outcome.err
    left = (app / "pyproject.toml").read_text()
    assert left == start or (amd and left.startswith(start.partition("[tool")[0]) and hub.web not in left)


@pytest.mark.slow
def test_poetry_refuses_a_pin_that_rules_the_build_out_and_nothing_changes(relbot, hub, release, app, rival):
    (app / "pyproject.toml").write_text(start := POETRY.replace(">=2.6", "==2.99.0") + SOURCE.format(rival))
    environment, _ = Environment(app / ".venv", pip=False), release()
    before, outcome = environment.snapshot(), relbot("install", hub.repository, "--pyproject")
    assert outcome.code == 2 and "2.99.0" in outcome.err, outcome.err
    assert (app / "pyproject.toml").read_text() == start and environment.snapshot() == before


@pytest.mark.parametrize(
    ("command", "start"),
    [(project_entries.UV_ADD, UV), pytest.param(project_entries.POETRY_ADD, POETRY, marks=pytest.mark.slow)],
    ids=["uv", "poetry"],
)
def test_the_pages_commands_work_as_pasted(hub, release, app, rival, command, start):
    manifest, tool = release(), command.split()[0]
    (app / "pyproject.toml").write_text(start + (SOURCE.format(rival) if tool == "poetry" else ""))
    pasted = project_entries.adding(Build.from_manifest(manifest, hub.web, hub.store().asset_url), command)
    run("sh", "-c", pasted.replace(tool, need_tool(tool), 1))
    assert seen_by(tool, "run", "python") == f"{manifest.wheels[0].version} 2.10.0"


@pytest.mark.slow
def test_a_private_repository_reaches_a_project_through_a_folder(relbot, hub, release, app):
    (app / "pyproject.toml").write_text(UV)
    Environment(app / ".venv")
    manifest, hub.private = release(), True
    assert "--download DIR" in relbot("install", hub.repository, "--yes").err
    assert relbot("install", "--download", "vendor").code == 0
    assert relbot("install", "vendor", "--yes", "--pyproject").code == 0
    assert seen_by("uv", "run", "--isolated", "python") == f"{manifest.wheels[0].version} 2.10.0"


def test_uninstall_in_a_new_environment_takes_every_build_out_of_the_project(relbot, hub, release, app, web):
    (app / "pyproject.toml").write_text(UV)
    Environment(app / ".venv", pip=False)
    for torch, shipping in (("2.10.0", None), ("2.11.0", amd_runtime(web))):
        manifest = release(torch, shipping)
        assert (outcome := relbot("install", hub.repository, "--pyproject")).code == 0, outcome.err
        shutil.rmtree(app / ".venv")
        assert seen_by("uv", "run", "python") == f"{manifest.wheels[0].version} {torch}"
    locked = tomllib.loads((app / "uv.lock").read_text())["package"]
    assert NEWER_CUDA_TORCH in [
        one["version"] for one in locked if one["name"] == "torch"
    ]  # for other systems
    assert relbot("uninstall", "--yes").code == 0
    left = tomllib.loads((app / "pyproject.toml").read_text())["project"]["dependencies"]
    assert sorted(left) == ["filelock", "torch>=2.6"]


INDEX = '[[tool.uv.index]]\nname = "cuda"\nurl = "INDEX"\nexplicit = true\n'
OWN_CHOICES = {
    "pin": UV.replace(">=2.6", "==2.99.0"),
    "index": UV + '[tool.uv.sources]\ntorch = { index = "cuda" }  # ours\n' + INDEX,
    "group": UV + '[dependency-groups]\ndev = ["torch==2.99.0"]\n',
    "extra": UV.replace('    "torch>=2.6",  # for the model\n', "")
    + '[project.optional-dependencies]\ncuda = ["torch"]\n'
    + '[tool.uv.sources]\ntorch = [{ index = "cuda", extra = "cuda" }]\n'
    + INDEX,
}


@pytest.mark.parametrize(
    ("own", "then"),
    [
        ("pin", "nothing"),
        ("extra", "an edit"),
        pytest.param("pin", "a new environment", marks=pytest.mark.slow),
        pytest.param("index", "nothing", marks=pytest.mark.slow),
        pytest.param("index", "an edit", marks=pytest.mark.slow),
        pytest.param("group", "an edit", marks=pytest.mark.slow),
    ],
)
def test_a_projects_own_choice_of_torch_gives_way_and_comes_back(relbot, hub, release, app, rival, own, then):
    typed = OWN_CHOICES[own].replace("INDEX", rival).replace("\n", "\r\n").encode()
    (file := app / "pyproject.toml").write_bytes(typed)
    Environment(app / ".venv", pip=False)
    manifest = release()
    outcome = relbot("install", hub.repository, "--pyproject")
    assert outcome.code == 0 and "own choice of torch is replaced" in outcome.err, outcome.err
    if then == "an edit":
        file.write_bytes(b"# An edit.\r\n" + file.read_bytes())
    elif then == "a new environment":
        shutil.rmtree(app / ".venv")
    assert seen_by("uv", "run", "python") == f"{manifest.wheels[0].version} 2.10.0"
    assert relbot("uninstall", "--yes").code == 0
    left, wanted = tomllib.loads(file.read_text()), tomllib.loads(typed.decode())
    for settings in (left, wanted):
        settings["project"]["dependencies"].sort()
    assert left == wanted and all(
        words in file.read_text() for words in re.findall(r"#[\w ]+", typed.decode())
    )
    assert then != "nothing" or file.read_bytes() == typed


def test_poetrys_own_table_gets_back_what_relbot_0_2_had_narrowed(app):
    ours = (
        '{ url = "https://x.invalid/torch-2%2Brocm7.2.gfx906.whl", markers = "python_version == \'3.11\'" }'
    )
    narrowed = "{ version = \"^2.6\", markers = \"python_version != '3.11' or sys_platform != 'linux'\" }"
    (app / "pyproject.toml").write_text(OLD_POETRY.replace('"^2.6"', f"[{narrowed}, {ours}]"))
    pyproject.remove(Project("poetry", app / "pyproject.toml", None), app, filled_by_0_2(app, OLD_POETRY))
    assert (app / "pyproject.toml").read_text() == OLD_POETRY


def filled_by_0_2(app, original):
    receipt = Receipt.load(ROOT / "tests/data/released/0.2.0/receipt.json")
    edited = EditedProject(file=str(app / "pyproject.toml"), names=(), original=original)
    receipt = receipt.model_copy(update={"project": edited})
    return InstalledRelease(ReleaseTag.parse(receipt.tag), receipt.versions, receipt=receipt)


def test_the_entries_that_relbot_0_2_wrote_are_taken_out(app):
    only, others = (
        "python_version == '3.11' and sys_platform == 'linux'",
        "python_version != '3.11' or sys_platform != 'linux'",
    )
    original = '[project]\nname = "app"\nversion = "1"\ndependencies = ["torch>=2; os_name == \'posix\'"]\n'
    lines = [f"torch>=2 ; (os_name == 'posix') and ({others})", f"torch; {only}", f"relbot-settings; {only}"]
    (file := app / "pyproject.toml").write_text(
        original.partition("dependencies")[0]
        + f"dependencies = {json.dumps(lines)}\n[tool.uv.sources]\n"
        + f'torch = {{ url = "https://x.invalid/torch-2%2Brocm7.2.gfx906.whl", marker = "{only}" }}\n'
        + 'relbot-settings = { url = "https://x.invalid/relbot_settings-1%2Bh0-py3-none-any.whl" }\n'
    )
    pyproject.remove(Project("uv", file, None), app, filled_by_0_2(app, original))
    left = tomllib.loads(file.read_text())
    assert left["project"]["dependencies"] == ["torch>=2 ; os_name == 'posix'"] and "x.invalid" not in str(
        left
    )


def test_a_write_that_is_cut_short_leaves_the_projects_files_as_they_were(
    relbot, hub, release, app, monkeypatch
):
    def full_disk(project, *_, **__):
        project.lock.write_text("vers"), project.file.write_text(UV[:40])
        raise MachineError("No space left on device")

    (app / "pyproject.toml").write_text(UV)
    environment, _ = Environment(app / ".venv", pip=False), release()
    before = environment.snapshot()
    monkeypatch.setattr(pyproject, "_run", full_disk)
    assert "No space left" in relbot("install", hub.repository, "--pyproject").err
    assert (app / "pyproject.toml").read_text() == UV and environment.snapshot() == before
    assert sorted(path.name for path in app.iterdir()) == [".venv", "pyproject.toml"]


def test_an_invalid_pyproject_toml_is_not_taken_for_no_project(relbot, hub, release, app):
    (app / "pyproject.toml").write_text(UV + "[oops")
    Environment(app / ".venv", pip=False), release()
    refused = relbot("install", hub.repository, "--pyproject")
    assert refused.code == 2 and "pyproject.toml cannot be read" in refused.err
    assert "pyproject.toml cannot be read" in relbot("install", hub.repository, "--dry-run").err


def test_a_project_without_an_environment_is_passed_over_with_a_warning(relbot, hub, release, app):
    release()
    (app / "pyproject.toml").write_text('[project]\nname = "app"\n')
    (app / ".python-version").write_text(PYTHON)  # pyenv's too
    assert projects.find_project(app) is None
    (app / "uv.lock").touch()
    for command in (("install", hub.repository), ("uninstall",)):
        outcome = relbot(*command, "--yes", "--dry-run")
        assert outcome.code == 0 and "has no environment yet" in outcome.err and sys.prefix in outcome.err


def test_which_environment_is_meant(app, monkeypatch):
    def meant(folder=app):
        return projects.find_python(None, projects.find_project(folder)).parent.parent

    for name in (".venv", "../active", "../conda", "../on-path"):
        Environment(app / name, pip=False)
    assert (projects.find_project(app), meant()) == (None, app / ".venv")
    (app / "pyproject.toml").write_text(UV + '[tool.uv.workspace]\nmembers = ["parts/*"]\n')
    (app / "parts/one/src").mkdir(parents=True)
    (app / "parts/one/pyproject.toml").write_text('[project]\nname = "one"\n')
    assert projects.find_project(app / "parts/one/src") == Project(
        "uv", app / "parts/one/pyproject.toml", app / ".venv"
    )
    assert meant() == app / ".venv"
    monkeypatch.setenv("PATH", str(app.parent / "on-path/bin"), prepend=os.pathsep)
    assert meant() == app.parent / "on-path"
    monkeypatch.setenv("CONDA_PREFIX", str(app.parent / "conda"))
    assert meant() == app.parent / "conda"
    monkeypatch.setenv("VIRTUAL_ENV", str(app.parent / "active"))
    assert meant() == app.parent / "active"


def test_uvx_does_not_install_into_its_own_environment(relbot, app, monkeypatch):
    monkeypatch.setenv("UV", "uv")  # as uvx sets it, with relbot's environment first on PATH
    assert "No environment is active" in relbot("install", "store", "--dry-run").err


@pytest.mark.parametrize(
    "start",
    [UV, UV.replace(">=2.6", "==2.99.0"), pytest.param(POETRY, marks=pytest.mark.slow)],
    ids=["uv", "uv-with-a-pin", "poetry"],
)
def test_an_extra_at_its_makers_address_follows_the_build_in_an_edited_project(
    relbot, hub, release, app, web, rival, start
):
    file = app / "pyproject.toml"
    file.write_text(start + (SOURCE.format(rival) if start == POETRY else ""))
    Environment(app / ".venv", pip=False)
    for torch, triton in (("2.10.0", "3.6.0"), ("2.11.0", "3.7.0")):
        name, content, _ = theirs = wheel("triton", triton)
        url = f"{web.add_index('makers', theirs)}triton/{name}"
        facts = {"name": name, "url": url, "size": len(content), "sha256": sha256(content)}
        release(torch, published=[Package(project="triton", version=triton, role="published", **facts)])
        outcome = relbot("install", hub.repository, "--pyproject")
        assert outcome.code == 0 and ("own choice" in outcome.err) == ("==" in start), outcome.err
        assert file.read_text().count("/makers/") == 1 and url in file.read_text()
        file.write_text("# An edit.\n" + file.read_text())
    assert (outcome := relbot("uninstall", "--yes")).code == 0, outcome.err
    left, own = (tomllib.loads(one)["project"]["dependencies"] for one in (file.read_text(), start))
    assert "triton" not in file.read_text() and sorted(left) == sorted(own)
