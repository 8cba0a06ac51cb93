"""Planning on ROCm's pip SDK: which version serves a GPU, and nightlies."""

import pytest

from relbot.model.packages import Package
from relbot.model.runtime import RUNTIME_FILE, Runtime, RuntimeRelease
from relbot.stores.base import NewRelease
from relbot.stores.folder import FolderStore
from tests.support.sdk import NIGHTLY, SdkIndex

LATER = "10.3.0a20261220"


@pytest.fixture
def amd(world):
    world.release_until()
    with SdkIndex() as index:
        index.release("10.1.0", "gfx1010", "gfx1030").release("10.2.0", "gfx1030")
        yield index.release(NIGHTLY, "gfx906", "gfx1010").release(LATER, "gfx906", "gfx1010")


@pytest.fixture
def target(world, amd):
    def configure(arch, rocm, **more):
        world.configure(
            {"arch": arch, "rocm": rocm, "toolchain": "pip", **more}, upstream={"rocm-index": amd.url}
        )

    return configure


def publish_copy(world, tmp_path, name):
    file = Package(name=name, project="rocm-sdk-core", version=NIGHTLY, size=1, sha256="1" * 64, role="rocm")
    runtime = Runtime(rocm=NIGHTLY, packages=(file, file.model_copy(update={"role": "rocm-devel"})))
    runtime = runtime.for_own_release(["gfx906"]).served_at(FolderStore.create(world.store).asset_url)
    tag = runtime.tag
    RuntimeRelease(runtime=runtime, gpus=("gfx906",)).save(tmp_path / RUNTIME_FILE)
    FolderStore.create(world.store).publish(
        NewRelease(tag, tag, "", False, False, (tmp_path / RUNTIME_FILE,))
    )
    return runtime


@pytest.mark.parametrize(
    ("arch", "asked", "chosen"),
    [
        ("gfx1030", "latest", "10.2.0"),
        ("gfx1010", "latest", "10.1.0"),
        ("gfx906", f"ROCm-{NIGHTLY}", NIGHTLY),
    ],
)
def test_the_sdk_has_the_gpu_and_a_nightly_is_taken_only_by_name(target, saved_plan, arch, asked, chosen):
    target(arch, asked)
    made = saved_plan()
    assert (made.toolchain.rocm, made.key.rocm, made.kernels) == (chosen, chosen[:4], None)
    assert (
        f"rocm[device-{arch}]=={chosen}" in made.projects[0].recipe.env["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"]
    )
    assert saved_plan("--rocm", chosen).tag == saved_plan("--rocm", chosen[:4]).tag == made.tag


@pytest.mark.parametrize(
    ("arch", "rocm", "way_out"),
    [
        ("gfx1010", "10.2", '`rocm: "10.1.0"`'),
        ("gfx906", "latest", f'`rocm: "{NIGHTLY}"`'),
        ("gfx803", "10.2.0", "`runtime: wheel`"),
        ("gfx906", "10.3.0a20260601", f'`rocm: "{LATER}"`'),
        ("gfx900", NIGHTLY, "`runtime: wheel`"),
    ],
)
@pytest.mark.parametrize("missing_page", [404, 403])
def test_a_rocm_that_cannot_serve_the_card_is_refused_with_the_way_out(
    target, amd, plan, arch, rocm, way_out, missing_page
):
    amd.missing = missing_page
    target(arch, rocm)
    (build,) = plan()
    assert build["state"] == "unsupported" and way_out in build["reason"]


def test_a_nightly_must_be_whole_and_for_this_system(target, amd, plan):
    amd.release("10.3.0a20261221", "gfx906", without=["devel"])
    amd.release("10.3.0a20261222", "gfx906", platform="win_amd64")
    target("gfx906", "10.3.0a20261221")
    assert LATER in plan()[0]["reason"]


def test_an_index_that_is_down_is_no_sign_of_expiry(target, amd, plan):
    target("gfx906", NIGHTLY)
    amd.down = True
    assert plan(code=3)[0]["state"] == "waiting"


def test_a_published_copy_stands_in_for_amds_index(world, target, amd, saved_plan, tmp_path):
    target("gfx906", NIGHTLY)
    before = saved_plan()
    copy = publish_copy(world, tmp_path, f"rocm_sdk_core-{NIGHTLY}-py3-none-linux_x86_64.whl")
    amd.down = True
    after = saved_plan()
    assert (before.reused_runtime, after.reused_runtime, after.tag) == (None, copy, before.tag)


def test_a_copy_for_windows_is_not_taken_for_linux(world, target, saved_plan, tmp_path):
    target("gfx906", NIGHTLY)
    publish_copy(world, tmp_path, f"rocm_sdk_core-{NIGHTLY}-py3-none-win_amd64.whl")
    assert saved_plan().reused_runtime is None


def test_a_nightly_needs_the_pip_toolchain(target, relbot, world):
    target("gfx906", NIGHTLY, toolchain="system")
    outcome = relbot("plan", "--store", world.store)
    assert outcome.code == 2 and "is a nightly of AMD's pip SDK" in outcome.err


def test_a_recipes_kernel_archive_is_kept_away_from_the_sdk(target, world, plan, saved_plan):
    target("gfx906", NIGHTLY)
    world.recipe({"id": "mine", "kernels": {"url": "file:///kernels.zip", "sha256": "0" * 64}})
    assert saved_plan().kernels is None
    assert plan()[0]["warnings"] == [
        "The recipe's `kernels` are ignored for gfx906: AMD's pip SDK needs none."
    ]
