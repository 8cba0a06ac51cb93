"""Adds targets to a config's text. It only inserts, so every byte that the maintainer typed stays."""

import codecs
import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.events import (
    CollectionEndEvent,
    CollectionStartEvent,
    Event,
    MappingStartEvent,
    ScalarEvent,
)

# These codecs keep the byte order mark as a character, so that it is written back.
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_NEWLINE = re.compile(r"\r\n|\r|\n")

Insertion = tuple[int, str]  # a position in the text, and what goes there


def with_targets(config: bytes, entries: str) -> bytes:
    """Returns a valid config with `entries`, a YAML list in block style, after its last target.

    The entries take the style and the indentation of the config's own. The caller must check the result,
    since YAML has forms that this does not know.
    """
    encoding = _UTF16.get(config[:2], "utf-8")
    typed = config.decode(encoding)
    source = typed.replace("\xa0", " ")  # as the config is read
    if not (found := _targets_events(source)):
        return config
    key, value = found
    if not isinstance(value[0], CollectionStartEvent):
        return config
    if value[0].flow_style:
        insertions = _in_flow_style(source, value, _as_flow_mappings(entries, as_json=key.style == '"'))
    else:
        insertions = _in_block_style(source, key, value, entries)
    first_newline = _NEWLINE.search(source)
    newline = first_newline[0] if first_newline else "\n"
    for position, text in reversed(insertions):
        typed = typed[:position] + text.replace("\n", newline) + typed[position:]
    return typed.encode(encoding)


def _targets_events(source: str) -> tuple[ScalarEvent, list[Event]] | None:
    """Returns the parser's event for the key `targets`, and those of its value. Events know their places."""
    children: list[list[Event]] = []  # of the top mapping: keys and values by turns
    depth = 0
    for event in YAML(typ="base", pure=True).parse(source):
        if isinstance(event, CollectionEndEvent):
            depth -= 1
            if depth:
                children[-1].append(event)
            continue
        if depth == 1:
            children.append([event])
        elif depth > 1:
            children[-1].append(event)
        if isinstance(event, CollectionStartEvent):
            depth += 1
    for (key, *_), value in zip(children[::2], children[1::2], strict=True):
        if isinstance(key, ScalarEvent) and key.value == "targets":
            return key, value
    return None


def _in_block_style(source: str, key: Event, value: Sequence[Event], entries: str) -> list[Insertion]:
    insertions = []
    if isinstance(value[0], MappingStartEvent):  # one target with no dash, which now needs one above it
        indent = _indent(source, key.start_mark.index)
        insertions.append((_line_end(source, key.end_mark.index), f"\n{indent}-"))
    else:
        indent = _indent(source, value[0].end_mark.index)
    end = _line_end(source, _content_end(source, value))
    # Comments that are indented like the last target's keys belong to it.
    own_comments = re.compile(rf"(?:[\r\n]+{indent} +#[^\r\n]*)*").match(source, end)
    assert own_comments is not None
    added = textwrap.indent(textwrap.dedent(entries), indent).rstrip()
    return [*insertions, (own_comments.end(), f"\n{added}")]


def _in_flow_style(source: str, value: Sequence[Event], mappings: Sequence[str]) -> list[Insertion]:
    opening, closing = value[0], value[-1]
    if isinstance(opening, MappingStartEvent):  # one target with no list around it
        return [(opening.start_mark.index, "["), (closing.end_mark.index, f", {', '.join(mappings)}]")]
    end = value[-2].end_mark.index
    line_end = _line_end(source, end)
    if closing.start_mark.index < line_end:
        return [(end, f", {', '.join(mappings)}")]
    # The bracket is on a later line. A comment after the last target stays beside it.
    indent = _indent(source, end)
    lines = ",".join(f"\n{indent}{mapping}" for mapping in mappings)
    if source[end:line_end].lstrip().startswith(","):
        return [(line_end, f"{lines},")]
    return [(end, ","), (line_end, lines)]


def _as_flow_mappings(entries: str, *, as_json: bool) -> list[str]:
    targets: list[dict[str, Any]] = YAML(typ="base", pure=True).load(entries)
    if as_json:
        return [json.dumps(target) for target in targets]
    pairs = ([f"{key}: {json.dumps(value)}" for key, value in target.items()] for target in targets)
    return ["{" + ", ".join(each) + "}" for each in pairs]


def _content_end(source: str, events: Sequence[Event]) -> int:
    """Returns the position after the last character of these events. A block's start and end have none."""
    ends = [event.end_mark.index for event in events if event.end_mark.index > event.start_mark.index]
    return len(source[: max(ends)].rstrip())


def _line_end(source: str, position: int) -> int:
    newline = _NEWLINE.search(source, position)
    return newline.start() if newline else len(source)


def _indent(source: str, position: int) -> str:
    """Returns the spaces that start the line of this position."""
    line = _NEWLINE.split(source[: position + 1].rstrip("\r\n"))[-1]
    return " " * (len(line) - len(line.lstrip(" ")))
