import codecs

import pytest

from tests.workflows.repositories import BUILD, PLAIN, SOURCE, WATCH, configure, load, snapshot, write


def test_check_fails_with_a_diff_until_the_workflows_are_written(relbot, root):
    configure(root, PLAIN)
    before = snapshot(root)
    missing = relbot("generate", "--check")
    assert (missing.code, snapshot(root)) == (5, before)
    assert "+name: relbot watch" in missing.out
    assert relbot("generate").code == 0
    assert relbot("generate", "--check").code == 0

    configure(root, PLAIN + "watch: {schedule: '7 3 * * MON-fri'}\n")
    stale = relbot("generate", "--check")
    assert stale.code == 5
    assert '+    - cron: "7 3 * * MON-fri"' in stale.out
    assert WATCH in stale.err and BUILD not in stale.err


def test_versions_targets_and_labels_change_no_workflow(relbot, root):
    configure(root, PLAIN)
    relbot("generate")
    configure(
        root,
        "targets:\n"
        "  - {arch: [gfx1010, gfx1012], python: [3.11, 3.13], rocm: latest, toolchain: pip,\n"
        "     timeout-hours: 99, runs-on: big, test-runs-on: small,\n"
        "     env: {CXXFLAGS: '${{ github.token }}'}}\n"
        "upstream: {torch: '/srv/$(reboot)'}\n",
    )
    assert relbot("generate", "--check").code == 0


@pytest.mark.parametrize("name", [WATCH, BUILD])
def test_somebody_elses_workflow_is_never_overwritten(relbot, root, name):
    configure(root, PLAIN)
    write(root, name, "name: mine\n")
    before = snapshot(root)
    for arguments in (["generate"], ["generate", "--check"]):
        outcome = relbot(*arguments)
        assert (outcome.code, snapshot(root)) == (2, before)
        assert "not written by relbot" in outcome.err


def test_an_edited_workflow_is_restored(relbot, root):
    configure(root, PLAIN)
    relbot("generate")
    written = snapshot(root)
    write(root, BUILD, b"# Our licence\n" + written[BUILD].replace(b"contents: read", b"contents: write"))
    assert relbot("generate", "--check").code == 5
    assert relbot("generate").code == 0
    assert snapshot(root) == written


def test_a_windows_checkout_is_current(relbot, root):
    write(root, ".github/relbot.yaml", codecs.BOM_UTF8 + PLAIN.replace("\n", "\r\n").encode())
    assert relbot("generate").code == 0
    for name in (WATCH, BUILD):
        write(root, name, (root / name).read_bytes().replace(b"\n", b"\r\n"))
    assert relbot("generate", "--check").code == 0


def test_it_works_from_a_subfolder(relbot, root, monkeypatch):
    configure(root, PLAIN)
    monkeypatch.chdir(root / ".github")
    assert relbot("generate").code == 0
    assert (root / WATCH).is_file()


def test_without_a_config_it_points_to_init(relbot, root):
    outcome = relbot("generate")
    assert outcome.code == 2
    assert "relbot init" in outcome.err


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("  - {arch: gfx9066, python: 3.12}", "gfx906"),
        ("  - {arch: gfx906, pyhton: 3.12}", "Did you mean 'python'?"),
        ("  - {arch: gfx906, python: 3.12, extras: [tritom]}", "triton"),
        ("  - {arch: gfx906, python: 3.12, runs-on: '${{ secrets.X }}'}", "runner label"),
        ("relbot-source: relbot", "neither a git URL nor a wheel"),
        ("relbot-source: git+https://github.com/acme/relbot@main", "names no commit"),
        (f"relbot-source: {SOURCE.replace('://', '://me:hunter2@')}", "credentials"),
        (f"relbot-source: {SOURCE.replace('acme', '${{ secrets.X }}')}", "neither a git URL nor a wheel"),
        (f'relbot-source: "{SOURCE}\\nrun: reboot"', "neither a git URL nor a wheel"),
        ("relbot-source: relbot-1-py3-none-any.whl", "there is no"),
        ("relbot-source: ../relbot-1-py3-none-any.whl", "inside this repository"),
        ("relbot-source: other-1-py3-none-any.whl", "not a wheel of relbot"),
        ("watch: {schedule: '@daily'}", "cron"),
        ("watch: {schedule: '60 * * * *'}", "0 to 59"),
        ("watch: {schedule: '0 0 * * 7'}", "0 to 6"),
        ("watch: {schedule: '0 9-3 * * *'}", "cron hour"),
        ("watch: {schedule: '*/0 * * * *'}", "cron minute"),
        ("watch: {schedule: '* * * * *'}", "5 minutes"),
        ("watch: {schedule: '1,58 * * * *'}", "5 minutes"),
    ],
)
def test_a_mistake_gets_its_line_and_nothing_is_written(relbot, root, line, said):
    configure(root, f"{PLAIN}{line}\n")
    before = snapshot(root)
    outcome = relbot("generate")
    assert (outcome.code, snapshot(root)) == (2, before)
    assert "relbot.yml:3: " in outcome.err
    assert said in outcome.err
    assert "hunter2" not in outcome.err


@pytest.mark.parametrize("cron", ["*/5 * * * *", "1,58 3 * * *", "5/20 1-23/2 1,15 jan-Mar sun"])
def test_schedules_that_github_takes(relbot, root, cron):
    configure(root, f"{PLAIN}watch: {{schedule: '{cron}'}}\n")
    assert relbot("generate").code == 0
    assert load(root / WATCH)["on"]["schedule"] == [{"cron": cron}]


@pytest.mark.parametrize(
    ("given", "installed"),
    [
        (SOURCE, SOURCE),
        (SOURCE.removeprefix("git+"), SOURCE),
        ("-our tools/relbot-1-py3-none-any.whl", "./-our tools/relbot-1-py3-none-any.whl"),
    ],
)
def test_the_source_reaches_the_installer_as_a_variable(relbot, root, given, installed):
    write(root, "-our tools/relbot-1-py3-none-any.whl", "")
    configure(root, f"{PLAIN}relbot-source: '{given}'\n")
    outcome = relbot("generate")
    assert outcome.code == 0
    assert "warning" not in outcome.err
    for name in (WATCH, BUILD):
        assert load(root / name)["env"] == {"RELBOT_SOURCE": installed}
        assert (root / name).read_text().count(installed) == 1


def test_a_maintainer_can_replace_a_template(relbot, root):
    configure(root, PLAIN)
    write(
        root, "workflow_templates/relbot-watch.yml.j2", "name: ${{ vars.NAME }}\nx: <{ schedule | quoted }>\n"
    )
    assert relbot("generate").code == 0
    assert load(root / WATCH) == {"name": "${{ vars.NAME }}", "x": "23 */6 * * *"}


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("a: 1\nb: <{ shedule }>\n", "relbot-watch.yml.j2:2: 'shedule' is undefined"),
        ("a: 1\n<% iff pages %>\n", "relbot-watch.yml.j2:2: "),
        ("a: <{ pin('actions/chekout') }>\n", "Did you mean 'actions/checkout'?"),
        ("a: [\n", "does not give valid YAML"),
    ],
)
def test_a_mistake_in_a_template_is_named(relbot, root, template, said):
    configure(root, PLAIN)
    write(root, "workflow_templates/relbot-watch.yml.j2", template)
    before = snapshot(root)
    outcome = relbot("generate")
    assert (outcome.code, snapshot(root)) == (2, before)
    assert said in outcome.err
