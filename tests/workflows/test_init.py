from datetime import UTC, datetime

import pytest
import time_machine

from relbot.commands import init
from relbot.config import loading
from relbot.planning.targets import configured_targets
from relbot.recipes.registry import Recipes
from relbot.rehearsal import history
from relbot.workflows.origin import Origin, from_clone
from tests.support.sdk import RECOMMENDED, SdkIndex, stock_keys
from tests.support.tools import linux_only
from tests.workflows.repositories import ACTION, BUILD, LOCK, PLAIN, SOURCE, WATCH, load, snapshot, write

ARGUMENTS = ("init", "--arch", "gfx906", "--python", "3.12")
FORMS = [f".github/ISSUE_TEMPLATE/{name}.yml" for name in ("build-request", "problem-report")]


@pytest.fixture(autouse=True)
def origin(monkeypatch):
    """Sets where the running relbot came from. test_packaging.py covers real installations."""

    def choose(**where):
        monkeypatch.setattr(init, "find_origin", lambda: Origin(**where))

    choose(git=SOURCE)
    return choose


def test_it_writes_a_config_and_current_workflows(relbot, root):
    assert relbot(*ARGUMENTS).code == 0
    assert set(snapshot(root)) == {".github/relbot.yml", WATCH, BUILD, ACTION, LOCK, *FORMS, "README.md"}
    config = loading.load().config
    assert config.relbot_source == SOURCE
    assert [(t.arch, t.python) for t in config.targets] == [(("gfx906",), ("3.12",))]
    assert relbot("generate", "--check").code == 0


def written_routes():
    """The route and ROCm of each target. None may rest on the default, which a later relbot can change."""
    repository = loading.load()
    targets = configured_targets(repository, Recipes(repository.data))
    assert not any(target.by_default for target in targets)
    return {(target.route, target.rocm) for target in targets}


@pytest.mark.parametrize(
    ("arch", "expected"),
    [
        ("gfx906", ("sdk", "10.3.0a20261102")),
        ("gfx1010", ("sdk", "10.2.0")),
        ("gfx803", ("packed", "6.4")),
        ("cpu", ("none", None)),
    ],
)
def test_without_rocm_it_chooses_one_that_has_the_card(relbot, root, arch, expected):
    outcome = relbot("init", "--arch", arch, "--python", "3.12")
    assert written_routes() == {expected}
    assert ("warning" in outcome.err) == ("Debian builds its ROCm" in outcome.err) == (arch == "gfx803")


@pytest.mark.parametrize(("arch", "warned"), [("gfx906", True), ("gfx1030", False)])
def test_a_named_rocm_is_the_runners_own_and_is_warned_of_if_it_lacks_the_card(relbot, root, arch, warned):
    outcome = relbot("init", "--arch", arch, "--python", "3.12,3.13", "--rocm", "7.2")
    assert written_routes() == {("system", "7.2")}
    assert outcome.err.count(f"ROCm 7.2 have no code for {arch}") == warned


@pytest.mark.parametrize(("arch", "warned"), [("gfx906", True), ("gfx1010", False)])
def test_the_runners_latest_rocm_is_warned_of_if_amd_has_dropped_the_card(relbot, root, arch, warned):
    outcome = relbot("init", "--arch", arch, "--python", "3.12", "--rocm", "latest")
    assert outcome.err.count(f"the latest ROCm have no code for {arch}") == warned


def test_the_fixtures_stock_keys_are_what_it_writes(relbot, root):
    gpus = [gpu for recommended_for in RECOMMENDED.values() for gpu in recommended_for]
    assert relbot("init", *(f"--arch={gpu}" for gpu in gpus), "--python", "3.12").code == 0
    written = load(root / ".github/relbot.yml")["targets"]
    assert written == [{"arch": gpu, "python": ["3.12"], **stock_keys(gpu)} for gpu in gpus]


def test_previews_are_for_the_first_python_only(relbot, root):
    relbot("init", "--arch", "gfx906", "--python", "3.13,3.12")
    assert loading.load().config.targets[0].previews == ("3.13",)


def test_the_maintainers_readme_and_forms_are_kept(relbot, root):
    write(root, "readme.md", "# Mine\r\n")
    write(root, FORMS[0], "name: Mine\n")
    relbot(*ARGUMENTS)
    written = snapshot(root)
    assert written["readme.md"].startswith(b"# Mine\r\n\r\n## Wheels")
    assert (written[FORMS[0]], FORMS[1] in written, "README.md" in written) == (b"name: Mine\n", True, False)


@pytest.mark.parametrize(("name", "content"), [("README.rst", b"Mine"), ("README.md", b"Caf\xe9")])
def test_a_readme_that_cannot_take_the_table_is_neither_changed_nor_hidden(relbot, root, name, content):
    write(root, name, content)
    assert "no table of wheels" in relbot(*ARGUMENTS).err
    assert {path: text for path, text in snapshot(root).items() if "README" in path} == {name: content}


def test_names_are_spelled_out_and_cpu_gets_no_rocm(relbot, root):
    archs = ("--arch", "RX 5700 XT,GFX1012", "--arch", "mi50", "--arch", "gfx906", "--arch", "cpu")
    assert relbot("init", *archs, "--python", "cp310,3.12", "--python", "3.12", "--rocm", "7.10").code == 0
    pythons = ("3.10", "3.12")
    assert [(t.arch, t.python, t.rocm) for t in loading.load().config.targets] == [
        (("gfx1010", "gfx1012"), pythons, "7.10"),
        (("gfx906",), pythons, "7.10"),
        (("cpu",), pythons, None),
    ]


def test_it_writes_at_the_top_of_the_repository(relbot, root, monkeypatch):
    (root / "docs").mkdir()
    monkeypatch.chdir(root / "docs")
    assert relbot(*ARGUMENTS).code == 0
    assert (root / WATCH).is_file()


@pytest.mark.parametrize("name", [".github/relbot.yml", ".github/relbot.yaml", BUILD])
def test_it_overwrites_nothing(relbot, root, origin, tmp_path, name):
    origin(wheel=write(tmp_path, "relbot-1-py3-none-any.whl", "wheel"))
    write(root, name, PLAIN)
    before = snapshot(root)
    outcome = relbot(*ARGUMENTS)
    assert (outcome.code, snapshot(root)) == (2, before)
    assert name.rpartition("/")[2] in outcome.err


@pytest.mark.parametrize(
    "wrong", [("--arch", "gfx9999"), ("--arch", ""), ("--python", "2.7"), ("--python", ""), ("--rocm", "new")]
)
def test_bad_arguments_write_nothing(relbot, root, wrong):
    assert relbot(*ARGUMENTS, *wrong).code == 2
    assert not (root / ".github").exists()


def test_an_unknown_origin_succeeds_and_says_what_to_set(relbot, root, origin):
    origin()
    outcome = relbot(*ARGUMENTS)
    assert outcome.code == 0
    assert "relbot-source" in outcome.err
    assert loading.load().config.relbot_source is None


def test_relbots_own_repository_needs_no_source(relbot, root):
    write(root, "relbot/cli.py", "")
    assert "relbot-source" not in relbot(*ARGUMENTS).err
    assert loading.load().config.relbot_source is None


def test_it_says_when_an_official_wheel_serves_the_gpu(relbot, root):
    assert "may not need your own wheel" in relbot("init", "--arch", "gfx1100", "--python", "3.12").err


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/acme/relbot.git",
        "https://me:hunter2@github.com/acme/relbot.git",
        "git@github.com:acme/relbot.git",
        "ssh://git@github.com:22/acme/relbot.git",
    ],
)
def test_a_clone_gives_a_public_address_once_its_commit_is_pushed(tmp_path, remote):
    history.start(tmp_path)
    commit = history.commit(tmp_path, "First")
    history.git(tmp_path, "remote", "add", "origin", remote)
    assert from_clone(tmp_path) == Origin()
    history.git(tmp_path, "update-ref", "refs/remotes/origin/main", commit)
    assert from_clone(tmp_path) == Origin(git=f"git+https://github.com/acme/relbot.git@{commit}")


@pytest.fixture
def amd_in_april(monkeypatch):
    """AMD's index once it has deleted the recommended nightly."""
    with SdkIndex() as amd, time_machine.travel(datetime(2027, 4, 15, tzinfo=UTC)):
        for day in ("20270320", "20270402", "20270415"):
            amd.release(f"10.5.0a{day}", "gfx906")
        monkeypatch.setenv("RELBOT_ROCM_INDEX", amd.url)
        yield amd


@linux_only  # the stand-in SDK is compiled as Linux libraries
def test_once_the_recommended_nightly_is_gone_a_settled_one_takes_its_place(relbot, root, amd_in_april):
    assert "rocm[libraries]==10.5.0a20270402" in relbot("recipe", "--arch", "gfx906", "--shell").out
    assert relbot(*ARGUMENTS).code == 0
    assert written_routes() == {("sdk", "10.5.0a20270402")}
    amd_in_april.release("10.5.0a20270401", "gfx906")
    assert relbot("init", "--arch", "gfx906", "--python", "3.13").code == 0
    assert written_routes() == {("sdk", "10.5.0a20270402")}


@linux_only  # the stand-in SDK is compiled as Linux libraries
def test_with_amds_index_out_of_reach_the_first_build_chooses_the_nightly(relbot, root, amd_in_april):
    amd_in_april.mishap = lambda path: "maintenance"
    assert "names no nightly" in relbot(*ARGUMENTS).err
    assert [(target.toolchain, target.rocm) for target in loading.load().config.targets] == [("pip", None)]
