"""The notes' commands for builds as relbot 0.1 made them, run by a real shell and pip, with no site."""

import re
from urllib.parse import quote

import pytest

from relbot.model.catalogue import Build
from relbot.model.plan import ProjectPlan
from relbot.model.recipe import Advice, Download
from relbot.presentation.notes.pip_files import requirements_txt
from relbot.presentation.notes.release import Surroundings, render_notes
from tests.support.downloads import add_release, sdk_build, sha256, wheel
from tests.support.machines import Machine
from tests.support.tools import find_tool, need_tool

OURS = "2.10.0+rocm7.2.gfx1010"
AWKWARD = "it's $(touch x) \u2019`b`"


def commands(web, **fields):
    manifest = add_release(web.root, **fields)
    build = Build.from_manifest(
        manifest, web.url, lambda tag, name: f"{web.url}/releases/{tag}/{quote(name)}"
    )
    (web.root / "releases" / build.tag / "requirements.txt").write_text(requirements_txt(build))
    markdown = render_notes(
        manifest, build, Surroundings(web.url, f"{web.url}/releases/{build.tag}/".__add__)
    )
    return re.findall(r"^```(?:sh|powershell)\n(.*?)\n```$", markdown, re.MULTILINE | re.DOTALL)


def test_wheels_kernels_and_variables_arrive_and_the_constraints_hold(web, environment, tmp_path):
    need_tool("curl")
    rocm = Machine(tmp_path / "root").add_rocm("7.2.0", kernels=["gfx1030", "gfx1010"])
    install, _, guarded, _ = commands(web, kernels=True, plan={"advice": Advice(runtime_env={"A": AWKWARD})})
    show = 'echo "$A" && cd "$ROCBLAS_TENSILE_LIBPATH" && cat *lazy_gfx1010.dat *lazy_gfx1030.dat'
    output = environment.run(f"{install} &&\n{show}", ROCM_PATH=str(rocm))
    assert output.endswith(f"{AWKWARD}\nourssystem TensileLibrary_lazy_gfx1030.dat")
    assert (rocm / "lib/rocblas/library/TensileLibrary_lazy_gfx1010.dat").read_text().startswith("system")
    assert set(environment.versions) == {"torch", "torchvision", "torchaudio", "filelock"}

    (tmp_path / "requirements.txt").write_text("plugin\n")
    assert "ResolutionImpossible" in environment.paste(guarded).stdout
    assert environment.versions["torch"] == OURS


def test_a_wrong_kernel_archive_is_not_unpacked(web, environment):
    need_tool("curl")
    install, *_ = commands(web, kernels=True, replace={"rocblas-gfx1010.tar.gz": b"other"})
    result = environment.paste(install)
    assert result.returncode and "did NOT match" in result.stdout


@pytest.mark.parametrize("has_address", [True, False])
def test_companions_get_the_torch_that_they_were_built_against(web, environment, has_address):
    name, content, _ = wheel("torch", "2.10.0+theirs")
    (web.root / name).write_bytes(content)
    given = Download(name=name, url=f"{web.url}/{quote(name)}" * has_address, sha256=sha256(content))
    torch = ProjectPlan(
        name="torch", upstream_version="2.10.0", version="", fingerprint="0" * 8, prebuilt=given
    )
    install, *_ = commands(web, projects=("torchvision", "torchaudio"), plan={"projects": (torch,)})
    if not has_address:
        assert environment.paste(install).returncode and environment.versions == {}
        environment.run(f"uv pip install web/{name}")
    environment.run(install)
    assert environment.versions["torch"] == "2.10.0+theirs"
    assert environment.versions["torchaudio"] == OURS


def test_the_pip_sdk_comes_from_amds_index(web, environment, amd_index):
    environment.run(commands(web, **sdk_build(amd_index))[0])
    versions = environment.versions
    assert versions["rocm"] == versions["rocm-sdk-core"] == versions["rocm-sdk-device-gfx1010"] == "7.14.0"
    assert [path for path in web.requests if path.startswith("/rival/rocm")] == []


def test_windows_gets_powershell(web):
    advice = Advice(runtime_env={"A": AWKWARD})
    install, *_ = commands(web, os="windows", plan={"advice": advice})
    assert install.startswith(". {\npython -m pip install -r 'http")
    assert "$env:A = 'it''s $(touch x) \u2019\u2019`b`'" in install and "&&" not in install


@pytest.mark.slow
def test_the_windows_command_runs_in_powershell(web, environment, amd_index):
    if not (pwsh := find_tool("pwsh")):
        pytest.skip("pwsh is not installed")
    (environment.path / "bin/curl.exe").symlink_to(need_tool("curl"))
    fields = sdk_build(amd_index)
    fields["plan"]["advice"] = Advice(runtime_env={"A": AWKWARD})
    install, *_ = commands(web, os="windows", kernels=True, **fields)
    script = f"{install}\n$env:A\n(Get-ChildItem $env:ROCBLAS_TENSILE_LIBPATH).Count"
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    assert environment.run(script, shell=(pwsh, "-NoProfile", "-c"), **quiet).endswith(f"{AWKWARD}\n2")
    assert environment.versions["torch"] == "2.10.0+rocm7.14.gfx1010"
