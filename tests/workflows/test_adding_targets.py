"""`relbot init --arch` in a repository that has a config."""

import codecs
import errno
import json

import pytest

from relbot import disk
from relbot.config import loading
from tests.support.sdk import STABLE
from tests.support.tools import need_links
from tests.workflows.repositories import BUILD, PLAIN, WATCH, configure, snapshot, write

ADD = ("init", "--arch", "cpu")
FLOW = '{arch: "cpu", python: ["3.12"]}'

# Each config marks with « and » the text that the command is to insert.
CONFIGS = {
    "block": 'targets:\n  - arch: gfx906  # ours\n    python: 3.12«\n  - arch: cpu\n    python: ["3.12"]»\n',
    "no final newline": 'targets:\n- arch: gfx906\n  python: 3.12«\n- arch: cpu\n  python: ["3.12"]»',
    "comments and a later key": (
        "---\n# Wheels\ntargets:   # cards\n\n    -   arch: gfx906\n        python:\n        - '3.12'\n"
        '        # gpu-test: false«\n    - arch: cpu\n      python: ["3.12"]»\n'
        "\n# The site\npublish: {pages: true}\n...\n"
    ),
    "anchors": (
        "targets: &all\n  - &first {arch: gfx906, python: &python 3.12}\n  - <<: *first\n    arch: gfx900\n"
        '    python: *python«\n  - arch: cpu\n    python: ["3.12"]»\n'
    ),
    "block text last": (
        "targets:\n- arch: gfx906\n  python: 3.12\n  env:\n    CXXFLAGS: >\n      -O2\n      # -g«\n"
        '- arch: cpu\n  python: ["3.12"]»\n\nnotify: none\n'
    ),
    "empty value": 'targets:\n- arch: gfx906\n  python: 3.12\n  env:«\n- arch: cpu\n  python: ["3.12"]»\n',
    "targets as a value": (
        'notify: targets\ntargets:\n- {arch: gfx906,\n   python: 3.12}«\n- arch: cpu\n  python: ["3.12"]»\n'
    ),
    "no-break spaces": (
        'targets:\n\xa0\xa0- arch: gfx906\n\xa0 \xa0 python: 3.12«\n  - arch: cpu\n    python: ["3.12"]»\n'
    ),
    "one mapping": (
        'targets:«\n-»\n  arch: gfx906\n  python: 3.12«\n- arch: cpu\n  python: ["3.12"]»\nnotify: none\n'
    ),
    "one flow mapping": f"targets: «[»{{arch: gfx906, python: 3.12}}«, {FLOW}]»  # one\n",
    "flow": f"targets: [{{arch: gfx906, python: 3.12}}«, {FLOW}»,]\n",
    "flow in lines": f"targets: [\n  {{arch: gfx906, python: 3.12}}«,»  # MI50«\n  {FLOW}»\n]\n",
    "flow with commas": f"targets: [\n  {{arch: gfx906, python: 3.12}},  # MI50«\n  {FLOW},»\n]\n",
    "json": (
        '{\n "targets": [\n  {\n   "arch": "gfx906",\n   "python": "3.12"\n  }«,\n'
        '  {"arch": "cpu", "python": ["3.12"]}»\n ]\n}\n'
    ),
}
SAVED_AS = {
    "LF": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


def targets():
    return [(each.arch, each.python, each.toolchain, each.rocm) for each in loading.load().config.targets]


@pytest.mark.parametrize(
    ("form", "saved_as"),
    [*((form, "BOM and CRLF") for form in CONFIGS), ("block", "LF"), ("one mapping", "UTF-16")],
)
def test_the_rest_of_the_file_stays_as_it_was_typed(relbot, root, form, saved_as):
    save, parts = SAVED_AS[saved_as], CONFIGS[form].replace("»", "«").split("«")
    path = configure(root, save("".join(parts[::2])))
    assert relbot(*ADD).code == 0
    assert path.read_bytes() == save("".join(parts))


def test_a_second_card_gets_its_recommended_rocm_and_the_configs_pythons(relbot, root):
    configure(root, PLAIN + "  - {arch: cpu, python: [3.13, 3.12]}\n")

    outcome = relbot("init", "--arch", "RX 5700 XT")

    assert targets()[2:] == [(("gfx1010",), ("3.12", "3.13"), "pip", STABLE)]
    assert "relbot runner --arch gfx1010" in outcome.err and "gfx906" not in outcome.err
    assert "an --arch for each card in its machine" in outcome.err
    assert relbot("generate", "--check").code == 0
    assert not (root / "README.md").exists() and not (root / ".github/ISSUE_TEMPLATE").exists()


def test_only_what_the_config_lacks_is_added(relbot, root):
    configure(root, json.dumps({"targets": {"arch": "MI50", "python": "3.12"}}))
    outcome = relbot("init", "--arch", "gfx906", "--arch", "cpu", "--python", "3.12,3.13")
    assert "already has a target for gfx906 with Python 3.12." in outcome.err
    assert [target[:2] for target in targets()[1:]] == [
        (("gfx906",), ("3.13",)),
        (("cpu",), ("3.12", "3.13")),
    ]
    json.loads((root / ".github/relbot.yml").read_text())


def test_a_repository_for_windows_gets_its_second_card_for_windows(relbot, root):
    configure(root, "targets:\n  - {arch: gfx1151, python: 3.12, os: windows}\n")
    assert relbot("init", "--arch", "gfx1151").code == 2
    outcome = relbot("init", "--arch", "gfx1150")
    assert (outcome.code, "runner.sh" in outcome.err) == (0, False)
    assert [target.os for target in loading.load().config.targets] == ["windows", "windows"]


def test_another_rocm_is_another_target(relbot, root):
    configure(root, "targets:\n  - {arch: gfx1030, python: 3.12, rocm: 7.2.4}\n")
    assert relbot("init", "--arch", "gfx1030", "--rocm", "7.2").code == 2
    assert relbot("init", "--arch", "gfx1030", "--rocm", "6.4").code == 0
    assert [target[3] for target in targets()] == ["7.2.4", "6.4"]


@pytest.mark.parametrize("more", [(), ("--python", "cp312")])
def test_a_target_that_exists_is_named_and_nothing_changes(relbot, root, more):
    configure(root, PLAIN + "  - {arch: cpu, python: 3.13}\n")
    before = snapshot(root)
    outcome = relbot("init", "--arch", "Radeon VII", *more)
    assert (outcome.code, snapshot(root)) == (2, before)
    assert "already has a target for gfx906 with Python 3.12." in outcome.err


@pytest.mark.parametrize(
    ("config", "other_file", "said"),
    [
        (PLAIN + "pubish: {}\n", None, "Did you mean 'publish'?"),
        ("<<: {targets: {arch: gfx906, python: 3.12}}\n", None, "Add this to them"),
        (PLAIN, WATCH, "not written by relbot"),
    ],
)
def test_a_refusal_changes_nothing(relbot, root, config, other_file, said):
    configure(root, config)
    if other_file:
        write(root, other_file, "name: mine\n")
    before = snapshot(root)
    outcome = relbot(*ADD)
    assert (outcome.code, said in outcome.err, snapshot(root)) == (2, True, before)


def test_after_a_full_disk_the_config_is_whole_and_the_command_can_be_run_again(relbot, root, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    configure(root, PLAIN)
    relbot("generate")
    before = snapshot(root)
    with monkeypatch.context() as patch:
        patch.delenv("RELBOT_DEBUG")
        patch.setattr(disk.os, "fsync", full)
        assert "No space left" in relbot(*ADD).err
    assert snapshot(root) == before
    assert (relbot(*ADD).code, len(targets())) == (0, 2)


def test_a_linked_config_stays_a_link(relbot, root, monkeypatch):
    need_links()
    real = write(root, "settings/wheels.yml", PLAIN)
    (root / ".github").mkdir()
    (root / ".github/relbot.yaml").symlink_to(real)
    monkeypatch.chdir(real.parent)
    assert relbot(*ADD).code == 0
    assert "cpu" in real.read_text() and (root / BUILD).is_file()


def test_without_a_config_there_is_no_python_to_default_to(relbot, root):
    outcome = relbot(*ADD)
    assert (outcome.code, "Add --python" in outcome.err, snapshot(root)) == (2, True, {})
