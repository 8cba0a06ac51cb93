"""After only a release's one line, with the real pip and uv beside an index that has a newer torch."""

import re
import shutil
from pathlib import Path

import pytest

from relbot.model.catalogue import Build
from relbot.model.packages import Package
from relbot.presentation.notes.commands import PIP, UV
from relbot.publish.assets import write_assets
from tests.publish.builds import make_dist
from tests.support.downloads import ON_A_CARD, amd_runtime, make_release, packed_runtime, sha256, wheel
from tests.support.installing import NEWER_CUDA_TORCH, PYTHON, environment, rival, web  # noqa: F401
from tests.support.stores import hub, pauses  # noqa: F401

# ruff: noqa: F811
WHY = "relbot: pip keeps torch 2.10.0+rocm"
IMPORT = "python -c 'import torch'"
WHEEL_TAG = "cp{0}-cp{0}-linux_x86_64".format(PYTHON.replace(".", ""))
ORDINARY = (
    "-r comfy.txt",
    "-U -r comfy.txt",
    "-U torch",
    "-U torchvision",
    "application",
    "-U application",
    "whisperx",
    "chatterbox-tts",
    "bitsandbytes",
    "-U bitsandbytes",
    "--force-reinstall bitsandbytes",
    "torch torchvision torchaudio",
)


@pytest.fixture
def release(relbot, hub, tmp_path, monkeypatch):
    """Publishes a build, and returns the address of its requirements."""
    monkeypatch.chdir(tmp_path)

    def publish(torch="2.10.0", **fields):
        dist = Path(f"dist{len(hub.releases)}")
        fields |= {"python": PYTHON, "wheel_tag": WHEEL_TAG, "empty_settings": True}
        manifest = make_dist(dist, torch=torch, **fields)
        outcome = relbot("publish", dist)
        assert outcome.code == 0, outcome.err
        return hub.store().asset_url(str(manifest.plan.tag), "requirements.txt")

    return publish


def test_pip_keeps_torch_and_says_why_until_the_switch_lets_it_go(release, environment):
    environment.run(f"{UV} -r {release()}")
    ours = environment.versions
    assert WHY in environment.run(f"{PIP} --isolated -i $PIP_INDEX_URL -U application torch")
    refused = environment.paste(f"{PIP} plugin")
    assert refused.returncode and WHY in refused.stdout
    assert environment.versions == ours | {"application": "1.0"}
    assert environment.run(IMPORT) == ""
    environment.run(f"{PIP} plugin", RELBOT_NO_CONSTRAINT="1")
    assert environment.versions["torch"] == NEWER_CUDA_TORCH and environment.run(IMPORT) == ""
    environment.run("uv pip uninstall relbot-settings")
    assert list(environment.site_packages.glob("relbot*")) == []


def test_a_replaced_torch_says_so_once_with_a_line_that_repairs_it(release, environment, tmp_path):
    line = f"{PIP} -r {release()}"
    environment.run(line.replace(PIP, UV))
    ours = environment.versions
    environment.run(f"{UV} -U torch torchvision")
    (tmp_path / "parent.py").write_text(f"import os, torch, torchvision; os.system({IMPORT!r})")
    said = environment.run("python parent.py")
    assert said.count(f"torch {NEWER_CUDA_TORCH} has replaced torch {ours['torch']}") == 1
    assert re.findall(r"^    (.*)", said, re.MULTILINE) == [line]
    assert environment.run("python -c 'import importlib.util as u; u.find_spec(\"torch\")'") == ""
    environment.run(line.replace(PIP, UV))
    assert environment.versions == ours and environment.run(IMPORT) == ""


def test_another_cards_line_goes_through_and_leaves_nothing_of_the_first(release, environment, web):
    environment.run(f"{UV} -r {release(shipping=amd_runtime(web))}")
    tested = ON_A_CARD.model_copy(update={"card_arch": "gfx906"})
    other = release("2.11.0", arch="gfx906", shipping=packed_runtime("gfx906"), verification=tested)
    assert "pip keeps" not in environment.run(f"{PIP} -r {other}")
    assert environment.versions["torch"] == "2.11.0+rocm6.4.gfx906"
    assert [name for name in environment.versions if name.startswith("rocm")] == []
    environment.run("uv pip check")


@pytest.mark.parametrize(
    ("installer", "kind"),
    [
        (PIP, "sdk"),
        pytest.param(UV, "nightly", marks=pytest.mark.slow),
        pytest.param(UV, "packed", marks=pytest.mark.slow),
        pytest.param(PIP, "packed", marks=pytest.mark.slow),
        pytest.param(PIP, "nightly", marks=pytest.mark.slow),
    ],
)
def test_a_releases_downloaded_wheels_install_and_ask_no_index_for_rocm(
    release, hub, environment, web, installer, kind
):
    shipping = packed_runtime() if kind == "packed" else amd_runtime(web, copied=kind == "nightly")
    web.add_index("rival", *(wheel(one.project, one.version) for one in shipping[1].packages))
    Path("saved").mkdir()
    for asset in hub.published(release(shipping=shipping).split("/")[-2]).assets:
        if asset.name.endswith(".whl"):
            shutil.copy(asset.path, Path("saved", asset.name))
    environment.run(f"cd saved && {installer} *.whl")
    assert environment.versions.items() >= {(one.project, one.version) for one in shipping[1].packages}
    assert [path for path in web.requests if re.match("/rival/(rocm|relbot)", path)] == []
    environment.run(f"{UV} -U torch")
    assert f"{PIP} {Path('saved').absolute()}/*.whl" in environment.run(IMPORT)


@pytest.mark.parametrize("installer", [pytest.param(PIP, marks=pytest.mark.slow), UV])
def test_the_downloaded_wheels_bring_a_given_torch_and_an_extra_from_their_makers(
    environment, web, tmp_path, installer
):
    def at_makers(project, version, role):
        name, content, _ = theirs = wheel(project, version)
        facts = {"url": f"{web.add_index('makers', theirs)}{project}/{name}", "sha256": sha256(content)}
        return Package(name=name, project=project, version=version, size=len(content), role=role, **facts)

    manifest, files = make_release(python=PYTHON, projects=["torchvision"], packaged=True)
    theirs = (at_makers("torch", "2.10.0+rocm7.2.gfx1010", "prebuilt"),)
    theirs += (at_makers("triton", "3.6.0", "published"),)
    build = Build.from_manifest(manifest, web.url, lambda tag, name: f"{web.url}/{name}")
    write_assets(tmp_path, tmp_path, manifest, build.model_copy(update={"packages": theirs}), "", {})
    (tmp_path / manifest.wheels[0].name).write_bytes(files[manifest.wheels[0].name])
    environment.run(f"{installer} *.whl")
    assert environment.versions.items() >= {(one.project, one.version) for one in theirs}


@pytest.mark.slow
def test_the_guard_leaves_alone_what_cannot_replace_torch(release, environment, web, tmp_path, monkeypatch):
    environment.run(f"{UV} -r {release()}")
    assert "relbot" not in environment.run(f"{PIP} application")
    environment.run(f"{PIP} --target elsewhere plugin && python -m pip download -d elsewhere plugin")
    assert (tmp_path / f"elsewhere/torch-{NEWER_CUDA_TORCH}.dist-info").is_dir()
    web.add_index("rival", wheel("filelock", "4.0"))
    (tmp_path / "no-pip.conf").write_text(f"[global]\nconstraint = {tmp_path}/theirs.txt\n")
    (tmp_path / "theirs.txt").write_text("filelock<4\n")
    environment.run(f"{PIP} -U filelock")
    assert environment.versions["filelock"] == "3.0"
    environment.run(f"python -m pip uninstall -y torch torchvision torchaudio && {PIP} torch")
    assert environment.versions["torch"] == NEWER_CUDA_TORCH


@pytest.mark.slow
@pytest.mark.parametrize("installer", [PIP, UV], ids=["pip", "uv"])
def test_no_ordinary_command_replaces_torch_in_silence(release, environment, web, installer):
    web.add_index(
        "rival",
        wheel("torch", "2.8.0"),
        wheel("torch", "2.6.0"),
        wheel("whisperx", "3.8", "torch~=2.8.0"),
        wheel("chatterbox-tts", "0.1", "torch==2.6.0"),
        wheel("bitsandbytes", "0.51", "torch>=2.3"),
    )
    Path("comfy.txt").write_text("torch\ntorchvision\ntorchaudio\napplication\n")
    address, replaced = release(), []
    for command in ORDINARY:
        environment.run("uv pip uninstall application whisperx chatterbox-tts bitsandbytes")
        environment.run(f"{UV} -r {address}")
        ours = environment.versions["torch"]
        ended = environment.paste(f"{installer} {command}")
        assert ended.returncode == 0 or WHY in ended.stdout, ended.stdout
        if environment.versions["torch"] != ours:
            replaced.append(command)
            assert address in environment.run(IMPORT)
    print(f"{installer}: {len(replaced)} of {len(ORDINARY)} replaced torch: {replaced}")
    assert replaced == [] or installer == UV
