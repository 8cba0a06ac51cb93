"""Says whether a text matches any of many patterns, in one pass and in linear time.

Python's `re` tries each pattern at each position, which is far too slow for a whole log.
pydantic already brings Rust's `regex`, an automaton, but lets it answer only yes or no.
"""

import re
from collections.abc import Callable
from functools import cache

from pydantic_core import SchemaValidator, ValidationError, core_schema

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


class PatternSet:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self.patterns = patterns
        union = "|".join(f"(?:{pattern})" for pattern in patterns) or _NOTHING
        pattern = "(?m)" + _ESCAPE_OR_GROUP_NAME.sub(_for_rust, union)
        self._validator = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
        self.found_in: Callable[[str], bool] = self._validator.isinstance_python

    def found_in_bytes(self, raw: bytes) -> bool:
        """Saves decoding, which costs half as much as the search."""
        if raw.isascii():
            return self._validator.isinstance_python(raw)
        try:
            self._validator.validate_python(raw)
        except ValidationError as refusal:
            not_utf8 = refusal.errors(include_input=False)[0]["type"] != "string_pattern_mismatch"
            return not_utf8 and self.found_in(raw.decode(errors="replace"))
        return True


@cache
def matches(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Returns a cached test for any of `patterns`. It is for the small, fixed sets."""
    return PatternSet(patterns).found_in


def _for_rust(part: re.Match[str]) -> str:
    return "(?:" if part[0].startswith("(") else _ASCII_CLASSES.get(part[0], part[0])
