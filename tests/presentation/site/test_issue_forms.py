import subprocess

from ruamel.yaml import YAML

from tests.support.tools import ROOT, need_tool

FORMS = {path.name: path for path in (ROOT / ".github/ISSUE_TEMPLATE").glob("*.yml")}


def test_github_would_accept_the_forms():
    command = [need_tool("check-jsonschema"), "--builtin-schema", "vendor.github-issue-forms"]
    result = subprocess.run([*command, *FORMS.values()], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_forms_suit_the_page_and_stay_clear_of_the_bots_labels():
    forms = {name: YAML(typ="safe").load(path) for name, path in FORMS.items()}
    assert "gpu" in [field.get("id") for field in forms["build-request.yml"]["body"]]  # the page fills it in
    labels = [label for form in forms.values() for label in form["labels"]]
    assert labels and not any(label.lower().startswith("relbot") for label in labels)
