import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from relbot import console, text

PIECES = [
    *"`*_[]()<>&#@|~\\!-+=: \n\r\x1b",
    *[
        "```",
        "1.",
        "a",
        "GH-1",
        "<b>",
        "https://example.org",
        "www.example.org",
        "&lt;",
        "::",
        "##[",
        "\x1b[31m",
    ],
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(HOSTILE)
def test_prose_makes_no_markup_link_or_mention(hostile):
    blocks = PARSER.parse(text.markdown(hostile))
    assert {block.type for block in blocks} <= {"paragraph_open", "inline", "paragraph_close"}
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} <= {"text"}
    shown = "".join(span.content for span in spans)
    assert shown.replace("\u2060", "") == text.one_line(hostile)
    assert not re.search(r"[@#]\w|GH-\d|://|\bwww\.", shown)


@given(HOSTILE)
def test_nothing_leaves_a_code_block(hostile):
    assert [block.type for block in PARSER.parse(text.code_block(hostile))] == ["fence"]


@given(HOSTILE.filter(text.one_line))
def test_nothing_leaves_a_code_span(hostile):
    [_, inline, _] = PARSER.parse(f"x{text.code_span(hostile)}")
    assert [(span.type, span.content) for span in inline.children[1:]] == [
        ("code_inline", text.one_line(hostile))
    ]


@pytest.mark.parametrize(
    "line",
    [
        "token ghs_" + "SECRET.a" * 65,
        "github_pat_SECRET0123456789abcdefgh",
        "https://me:SECRET@example.org/",
        "AUTHORIZATION: basic SECRET",
        "set to SECRET-of-this-job",
    ],
)
def test_secrets_are_hidden(line, monkeypatch):
    monkeypatch.setenv("TWINE_PASSWORD", "SECRET-of-this-job")
    assert "SECRET" not in text.plain(line)


@pytest.mark.parametrize("say", [console.log, console.emit, console.warn, console.emit_json])
@pytest.mark.parametrize("line", ["\n::add-mask::x", "\n  ::error::x", "\r::error::x", "a ##[error]x"])
def test_text_never_becomes_a_workflow_command(say, line, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    say(line)
    lines = "".join(capsys.readouterr()).splitlines()
    assert not [
        shown for shown in lines if re.search(r"^\s*::|##\[", shown) and not shown.startswith("::warning::")
    ]


def test_an_output_cannot_set_another(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    console.set_outputs({"tag": "x\nEOF\nbuild=true"})
    first, *value, last = (tmp_path / "outputs").read_text().splitlines()
    assert (first, value) == (f"tag<<{last}", ["x", "EOF", "build=true"])
    assert len(last) == 32
