"""Remembers answers on disk. It only saves time: deleting it changes no result."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relbot import disk, host


def remember(key: tuple[str, ...], fetch: Callable[[], Any], max_age: float = math.inf) -> Any:
    path = host.cache_folder() / "upstream-1" / hashlib.sha256("\0".join(key).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if 0 <= time.time() - path.stat().st_mtime < max_age:
            return json.loads(path.read_bytes())
    answer = fetch()
    with suppress(OSError):
        disk.write_atomically(path, json.dumps(answer))
    return answer
