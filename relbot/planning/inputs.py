"""The ways to name one build to another command: workflow inputs, and a command line."""

import json
import shlex

from relbot.model.names import BuildKey
from relbot.model.plan import Plan
from relbot.planning.matrix import MatrixRow


def selection_of(key: BuildKey, plan: Plan | None = None) -> dict[str, str]:
    """The options that give this build again. A tag alone does not say which branch a preview came from."""
    major, minor = key.torch.split(".")[:2]
    torch = f"release/{major}.{minor}" if key.branch_date else key.torch
    return {
        "arch": key.arch,
        "python": key.python,
        "torch": plan.torch_request if plan else torch,
        "rocm": (plan.toolchain.rocm if plan else key.rocm) or "",
        "os": key.os,
    }


def workflow_inputs(build: MatrixRow) -> dict[str, str]:
    """The inputs with which the build workflow makes this build."""
    assert build.plan is not None
    selection = selection_of(build.plan.key, build.plan)
    return selection | {"tag": str(build.tag), "rebuild": json.dumps(build.rebuild)}


def command_line(command: str, key: BuildKey, plan: Plan | None = None, *more: str) -> str:
    chosen = {name: value for name, value in selection_of(key, plan).items() if value and value != "linux"}
    if plan and (wheel := plan.projects[0].prebuilt):
        chosen["torch-wheel"] = f"{wheel.url}#sha256={wheel.sha256}" if wheel.url else wheel.name
    return shlex.join(
        [
            "relbot",
            *command.split(),
            *(word for name, value in chosen.items() for word in (f"--{name}", value)),
            *more,
        ]
    )
