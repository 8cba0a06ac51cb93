"""`python -m relbot_probe MODULE FUNCTION ARGUMENTS ANSWER_FILE`"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path

from . import CheckFailed


def main(module: str, function: str, arguments: str, answer_file: str) -> None:
    faulthandler.enable()
    try:
        task = getattr(import_module(f"{__package__}.{module}"), function)
        answer = task(**json.loads(arguments)) or {}
    except CheckFailed as problem:
        answer = {"failure": str(problem)}
    except Exception as problem:
        traceback.print_exc()
        answer = {"failure": f"{type(problem).__name__}: {problem}"}
    Path(answer_file).write_text(json.dumps(answer), encoding="utf-8")
    # One check lets the libraries unload, so that a crash at exit is seen once and not blamed on all.
    if function != "imports":
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
