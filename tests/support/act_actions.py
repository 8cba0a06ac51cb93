"""Stand-ins for the actions that the workflows use. act runs this file with the action as its argument.

They refuse what the real actions refuse, as far as the workflows depend on it.
"""

import json
import os
import shutil
import sys
from pathlib import Path

# The real actions' inputs that the workflows may use. act itself would take any name.
INPUTS = {
    "actions/attest": ["subject-path"],
    "actions/deploy-pages": ["artifact_name"],
    "actions/download-artifact": ["name", "path"],
    "actions/upload-artifact": [
        "name",
        "path",
        "overwrite",
        "if-no-files-found",
        "compression-level",
        "retention-days",
    ],
    "actions/upload-pages-artifact": ["name", "path"],
    "astral-sh/setup-uv": ["version", "checksum", "enable-cache"],
}


def setup_uv(run, inputs):
    if len(inputs.get("checksum", "")) != 64:  # the real one goes on in silence, for a uv newer than itself
        sys.exit("uv would be downloaded unchecked")
    with Path(os.environ["GITHUB_PATH"]).open("a") as path:
        print(os.environ["STANDIN_UV_FOLDER"], file=path)


def upload_artifact(run, inputs):
    target = run / "artifacts" / inputs["name"]
    found = [path for path in map(Path, inputs["path"].splitlines()) if path.exists()]
    if not found:
        sys.exit("No files were found" if inputs.get("if-no-files-found") != "ignore" else 0)
    if target.exists() and inputs.get("overwrite") != "true":
        sys.exit("An artifact with this name already exists")
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for path in found:
        if path.is_dir():
            shutil.copytree(path, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        else:
            shutil.copy(path, target)
    # What a dishonest runner could do: any job may replace any artifact of its run.
    if inputs["name"] == "wheels" and (run / "planted").is_dir():
        shutil.copytree(run / "planted", run / "artifacts", dirs_exist_ok=True)


upload_pages_artifact = upload_artifact


def download_artifact(run, inputs):
    source = run / "artifacts" / inputs["name"]
    if not source.is_dir():
        sys.exit(f"Artifact not found for name: {inputs['name']}")
    shutil.copytree(source, inputs["path"], dirs_exist_ok=True)


def deploy_pages(run, inputs):
    site = Path(os.environ["STANDIN_SITE"])
    if site.exists() and os.environ["GITHUB_EVENT_NAME"] == "schedule":
        return  # the trap: success, and the old files
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(run / "artifacts" / inputs["artifact_name"], site)


def attest(run, inputs):
    if os.environ.get("STANDIN_NO_ATTESTATIONS"):
        sys.exit("Feature not available for this repository")
    paths = [path for pattern in inputs["subject-path"].splitlines() for path in Path().glob(pattern)]
    (run / "attested").write_text("\n".join(sorted(path.name for path in paths)))


if __name__ == "__main__":
    action = globals()[sys.argv[1].partition("/")[2].replace("-", "_")]
    action(Path(os.environ["STANDIN_RUN"]), json.loads(os.environ["INPUTS"]))
