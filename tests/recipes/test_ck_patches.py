import subprocess

import pytest

from tests.recipes.headers import CK, KERNEL, MAIN, TILE, headers, lay_out, snapshot
from tests.support.tools import need_tool

ALL = ("--arch", "gfx1010,gfx1033,gfx1153,gfx90c", "--torch", "2.7.0", "--rocm", "6.3")


def macros(checkout, arch):
    """What a real preprocessor makes of the headers."""
    includes = [word for name in (MAIN, TILE, KERNEL) for word in ("-include", checkout / name)]
    command = [
        need_tool("cc"),
        "-xc",
        "-E",
        "-dM",
        "-D__HIP_DEVICE_COMPILE__",
        f"-D__{arch}__",
        *includes,
        "-",
    ]
    lines = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout.splitlines()
    return {
        line.split()[1]: line.split()[-1] for line in lines if line.split()[1].startswith(("CK_", "KERNEL"))
    }


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]
    command = ["git", "-C", folder, *settings, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("arch", "descriptor", "multiply"),
    [
        ("gfx1010", "0x31014000", {"CK_USE_AMD_V_MAC_F32"}),
        ("gfx1012", "0x31014000", {"CK_USE_AMD_V_FMAC_F32"}),
        ("gfx1033", "0x31014000", {"CK_USE_AMD_V_FMAC_F32"}),
        ("gfx90c", "0x00020000", {"CK_USE_AMD_V_MAC_F32"}),
        ("gfx1150", "0x31004000", set()),
        ("gfx1153", "0x31004000", set()),
    ],
)
def test_each_gpu_gets_its_branch_and_no_other_changes(relbot, tmp_path, arch, descriptor, multiply):
    checkout = lay_out(tmp_path / "torch", headers())
    others = {other: macros(checkout, other) for other in ("gfx900", "gfx906", "gfx1030", "gfx1100")}
    assert "CK_BUFFER_RESOURCE_3RD_DWORD" not in macros(checkout, arch)
    assert relbot("recipe", "--arch", arch, "--torch", "2.7.0", "--apply", checkout).code == 0
    found = macros(checkout, arch)
    assert found["CK_BUFFER_RESOURCE_3RD_DWORD"] == found["CK_TILE_BUFFER_RESOURCE_3RD_DWORD"] == descriptor
    assert {name for name in found if name.endswith("MAC_F32")} == multiply
    assert ("KERNEL_HAS_A_BODY" in found) == arch.startswith("gfx10")
    assert {other: macros(checkout, other) for other in others} == others


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_twice_in_a_row_with_either_line_end(relbot, tmp_path, line_end):
    checkout = lay_out(tmp_path / "torch", headers(), line_end)
    assert relbot("recipe", *ALL, "--apply", checkout).out.count("applied: ") == 6
    once = snapshot(checkout)
    assert relbot("recipe", *ALL, "--apply", checkout).out.count("already present: ") == 6
    assert snapshot(checkout) == once
    for content, _ in once.values():
        assert content.count(b"\r\n") == (content.count(b"\n") if "\r" in line_end else 0)


def test_a_later_revision_is_left_alone(relbot, tmp_path):
    checkout = lay_out(tmp_path / "torch", headers(later=True))
    before = snapshot(checkout)
    assert relbot("recipe", *ALL, "--apply", checkout).out.count("already present: ") == 6
    assert snapshot(checkout) == before


def test_a_real_submodule(relbot, tmp_path):
    library = lay_out(tmp_path / "upstream", headers()) / CK
    checkout = lay_out(tmp_path / "torch", {"version.txt": "2.8.0a0\n"})
    for folder in (library, checkout):
        git(folder, "init")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "first")
    git(checkout, "submodule", "add", library, CK)
    git(checkout, "commit", "-m", "second")
    assert relbot("recipe", "--arch", "gfx1010", "--apply", checkout).code == 0
    assert len(git(checkout / CK, "diff", "--name-only").split()) == 3

    git(checkout, "submodule", "deinit", "--force", CK)
    outcome = relbot("recipe", "--arch", "gfx1010", "--apply", checkout)
    assert outcome.code == 4
    assert "git submodule update --init" in outcome.err


def test_a_misfit_in_a_later_patch_leaves_every_file_alone(relbot, tmp_path):
    checkout = lay_out(tmp_path / "torch", headers() | {TILE: "// rewritten\n"})
    before = snapshot(checkout)
    outcome = relbot("recipe", *ALL, "--apply", checkout)
    assert outcome.code == 4
    assert "ck-tile-gfx101x.yml: patch does not apply" in outcome.err
    assert snapshot(checkout) == before
