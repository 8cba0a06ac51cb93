"""`relbot install` in a project, proved with the real uv and Poetry."""

import os
import re
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.requirements import Requirement

from relbot.client.install import projects, pyproject
from relbot.client.install.projects import Project
from relbot.errors import UsageError
from relbot.model.catalogue import Build
from relbot.model.recipe import Advice
from relbot.presentation.notes import project_entries
from tests.support.downloads import amd_runtime, make_release, packed_runtime, wheel
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, Environment
from tests.support.tools import need_tool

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
    def add(torch="2.10.0", shipping=None):
        shipping = shipping or packed_runtime()
        tag = "cp{0}-cp{0}-linux_x86_64".format(PYTHON.replace(".", ""))
        plan = {"advice": Advice(runtime_env={"A": torch})}
        manifest, assets = make_release(
            torch, python=PYTHON, wheel_tag=tag, shipping=shipping, packaged=True, plan=plan
        )
        hub.add_release(str(manifest.plan.tag), assets)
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
    assert (
        "[tool.uv.sources]" in offer
        and "`--pyproject`" in offer
        and (app / "pyproject.toml").read_text() == UV
    )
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
    assert f"replaces {NEWER_CUDA_TORCH}" in outcome.err and "Run `poetry lock`" in outcome.err
    run("poetry", "lock"), run("poetry", "install")
    assert seen_by("poetry", "run", "python") == f"{manifest.wheels[0].version} 2.10.0"
    assert relbot("uninstall", "--yes").code == 0
    assert (app / "pyproject.toml").read_text() == start


def test_the_pages_entries_work_as_pasted(hub, release, app):
    manifest = release()
    entries = project_entries.uv(Build.from_manifest(manifest, hub.web, hub.store().asset_url))
    head = f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">={PYTHON}"'
    (app / "pyproject.toml").write_text(entries.replace("[project]", head))
    assert seen_by("uv", "run", "python") == f"{manifest.wheels[0].version} 2.10.0"


@pytest.mark.slow
def test_a_private_repository_reaches_a_project_through_a_folder(relbot, hub, release, app):
    (app / "pyproject.toml").write_text(UV)
    Environment(app / ".venv")
    manifest, hub.private = release(), True
    assert "--download DIR" in relbot("install", hub.repository, "--yes").err
    assert relbot("install", "--download", "vendor").code == 0
    assert relbot("install", "vendor", "--yes", "--pyproject").code == 0
    assert seen_by("uv", "run", "--isolated", "python") == f"{manifest.wheels[0].version} 2.10.0"


OTHER_SOURCE = '\n[tool.uv.sources]\ntorch = { index = "cuda" }\nflask = { path = "../flask" }\n'
SEVERAL = UV.replace(
    '"torch>=2.6",',
    """"torch==2.2.2; sys_platform == 'darwin'",\n    "torch>=2.6; sys_platform != 'darwin'",""",
) + (
    """
[tool.uv.sources]
torch = [
    { index = "cpu", marker = "sys_platform == 'win32'" },  # laptops
    { index = "cuda", marker = "sys_platform == 'linux'" },  # servers
]
"""
)


def a_build():
    return Build.from_manifest(make_release()[0], "https://x.invalid", "https://x.invalid/{}/{}".format)


def torch_on(settings, python, system):
    """The requirements and the sources of torch that hold on one platform."""

    def holds(marker):
        return not marker or Marker(str(marker)).evaluate({"python_version": python, "sys_platform": system})

    lines = [Requirement(line) for line in settings["project"]["dependencies"] if line.lower()[:5] == "torch"]
    sources = settings["tool"]["uv"].get("sources", {}).get("torch", []) if "tool" in settings else []
    sources = sources if isinstance(sources, list) else [sources]
    return (
        [
            str(line).split(";")[0].strip()
            for line in lines
            if line.name.lower() == "torch" and holds(line.marker)
        ],
        [one.get("url") or one["index"] for one in sources if holds(one.get("marker"))],
    )


@pytest.mark.parametrize(
    "typed",
    [
        UV.replace("\n", "\r\n"),
        UV + OTHER_SOURCE,
        UV + '\n[tool.uv.sources.torch]\nindex = "cuda"\n',
        SEVERAL,
        UV.replace("torch>=2.6", "Torch @ https://example.org/torch.whl"),
        '[project]\nname = "app"\ndependencies = ["torch", "flask"]\n',
        '[project]\nname = "app"',
    ],
    ids=["crlf", "other-source", "source-table", "several", "address", "one-line", "no-dependencies"],
)
def test_a_file_as_people_type_it_is_edited_and_restored(app, typed):
    build = a_build()
    file = app / "pyproject.toml"
    file.write_bytes(typed.encode())
    edited = pyproject.add(file, project_entries.uv(build), build.key, app / ".venv", None)
    written = file.read_bytes()
    settings = tomllib.loads(written.decode())
    for python, system in product(("3.11", "3.12"), ("linux", "win32", "darwin")):
        lines, sources = torch_on(settings, python, system)
        if (python, system) == ("3.12", "linux"):
            assert len(lines) == 1 and "@" not in lines[0] and sources == [build.packages[0].url]
        elif "torch" in typed.lower():
            assert (lines, sources) == torch_on(tomllib.loads(typed), python, system)
    assert set(re.findall(r"# \w+", typed)) == set(re.findall(r"# \w+", written.decode()))
    assert (b"\r\n" in written) == ("\r\n" in typed)
    assert pyproject.holds(file, project_entries.uv(build), build.key)
    assert pyproject.add(file, project_entries.uv(build), build.key, app / ".venv", edited) == edited
    assert file.read_bytes() == written

    pyproject.remove(edited, build.key, app / ".venv")
    assert file.read_bytes() == typed.encode()
    file.write_bytes(written.replace(b'name = "app"', b'name = "renamed"'))
    pyproject.remove(edited, build.key, app / ".venv")
    left, wanted = (tomllib.loads(text) for text in (file.read_text(), typed.replace('"app"', '"renamed"')))
    assert sorted(left["project"].pop("dependencies", [])) == sorted(
        wanted["project"].pop("dependencies", [])
    )
    assert left == wanted


def test_a_line_that_the_user_adds_later_outlives_an_upgrade_and_the_removal(app):
    build, file, mine = a_build(), app / "pyproject.toml", "torchvision==0.17.2; sys_platform == 'darwin'"
    file.write_text(UV)
    edited = pyproject.add(file, project_entries.uv(build), build.key, app, None)
    file.write_text(file.read_text().replace('"filelock",', f'"filelock", "{mine}",'))
    pyproject.remove(pyproject.add(file, project_entries.uv(build), build.key, app, edited), build.key, app)
    assert tomllib.loads(file.read_text())["project"]["dependencies"] == ["torch>=2.6", "filelock", mine]


@pytest.mark.parametrize(
    "typed",
    [POETRY + '[tool.poetry.dependencies]\ntorch = { source = "cuda" }\n', POETRY.replace(">=2.6", " 2.6")],
    ids=["poetry-source", "malformed"],
)
def test_entries_that_cannot_be_kept_leave_the_file_alone(app, typed):
    build, file = a_build(), app / "pyproject.toml"
    file.write_text(typed)
    with pytest.raises(UsageError, match="in by hand"):
        pyproject.add(file, project_entries.poetry(build), build.key, app, None)
    assert file.read_text() == typed


def test_uv_locks_a_project_that_has_its_own_torch_for_other_platforms(relbot, hub, release, app, rival):
    indexes = "".join(
        f'\n[[tool.uv.index]]\nname = "{name}"\nurl = "{rival}"\nexplicit = true\n'
        for name in ("cpu", "cuda")
    )
    (app / "pyproject.toml").write_text(SEVERAL.replace("2.2.2", "2.10.0") + indexes)
    Environment(app / ".venv", pip=False)
    manifest = release()
    assert relbot("install", hub.repository, "--pyproject").code == 0
    assert seen_by("uv", "run", "python") == f"{manifest.wheels[0].version} 2.10.0"
    locked = tomllib.loads((app / "uv.lock").read_text())["package"]
    assert {"2.10.0", manifest.wheels[0].version} <= {p["version"] for p in locked if p["name"] == "torch"}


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
