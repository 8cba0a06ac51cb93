"""Says whether a text matches any of many patterns, in one pass and in linear time.

Python's `re` tries each pattern at each position, at well under a megabyte a second for all signatures.
pydantic already brings Rust's `regex`, an automaton, but lets it answer only yes or no.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaValidator, core_schema

Sieve = Callable[[str], bool]

# Rust's own classes cover all of Unicode, which makes the automaton huge.
_ASCII_CLASSES = {
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\d": "[0-9]",
    r"\s": r"[ \t\r\n\f\v]",
    r"\S": r"[^ \t\r\n\f\v]",
    r"\b": r"(?-u:\b)",
}
_ESCAPE_OR_GROUP_NAME = re.compile(r"\\.|\(\?P<\w+>")
_NOTHING = r"[^\s\S]"


@lru_cache(maxsize=256)
def sieve(patterns: tuple[str, ...]) -> Sieve:
    union = "|".join(f"(?:{pattern})" for pattern in patterns or [_NOTHING])
    pattern = "(?m)" + _ESCAPE_OR_GROUP_NAME.sub(_for_rust, union)
    return SchemaValidator(
        core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
    ).isinstance_python


def _for_rust(part: re.Match[str]) -> str:
    return "(?:" if part[0].startswith("(") else _ASCII_CLASSES.get(part[0], part[0])
