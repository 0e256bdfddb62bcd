"""What a file says that it is for: its docstring, its opening comment, or a page's first paragraph."""

import re
from pathlib import PurePosixPath

_READ = 8000
_LONGEST = 1000
_PAGES = (".md", ".mdx", ".markdown", ".rst")

_OPENING = re.compile(
    r"""\s*(?:
        (?P<skipped>\#!.*|<\?\w+.*|['"]use\ \w+['"];?|\#\s*(?:pragma|ifndef|define|include)\b.*
            |(?:package|import|from\ __future__|use|require)\b.*)
        |[ru]?(?P<said>"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|/\*(?s:.*?)\*/|<!--(?s:.*?)-->
            |(?:[ \t]*(?://|\#(?![\[!\w])|--\ ).*\n?)+)
    )""",
    re.VERBOSE,
)
_BOILERPLATE = re.compile(
    r"copyright|spdx-|licensed? (?:under|to)|\blicense:|all rights reserved|coding[:=]|-\*-|frozen_string_lit"
    r"|public license|clang-format"
    r"|eslint-|@ts-|go:build|<reference|^(?:type|mypy|ruff|pylint|flake8|fmt|pyright):",
    re.IGNORECASE,
)
_MARKERS = re.compile(r"""^(?:/\*+!?|\*+/?|//[/!]?|#+|-- |<!--|"{3}|'{3})|(?:\*/|-->|"{3}|'{3})$""")
_NO_PROSE = re.compile(r"\s*(?:[#<|>]|!\[|\[!\[|```|\.\. |:\w+:)|.*\n[=~-]{3,}\s*$")
_DESCRIPTION = re.compile(r'^[^\S\n]*"?description"?\s*[:=]\s*"(.+)"', re.MULTILINE)


def purpose_of(path: str, content: bytes) -> str:
    head = content[:_READ].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    # Text is cut at a line's end, since half a secret would get past redaction.
    head = head.rpartition("\n")[0] if len(content) > _READ else head
    file = PurePosixPath(path.lower())
    if file.suffix in _PAGES or file.stem == "readme":
        return _of_page(head)
    if file.name in ("package.json", "pyproject.toml", "cargo.toml") and (said := _DESCRIPTION.search(head)):
        return first_paragraph(said[1])
    if file.name.startswith(".env"):  # its comments are often values that were switched off
        return ""
    at = 0
    while opening := _OPENING.match(head, at):
        said_here = first_paragraph(opening["said"] or "")
        if said_here and not _BOILERPLATE.search(said_here):
            return said_here
        at = opening.end()
    return ""


def first_paragraph(comment: str) -> str:
    """Without the marks of a comment."""
    lines: list[str] = []
    for line in comment[: 2 * _READ].splitlines():
        line = _MARKERS.sub("", line.strip()).strip()
        if sum(map(len, lines)) + len(lines) + len(line) > _LONGEST:
            break
        if any(map(str.isalnum, line)):
            lines.append(line)
        elif lines:
            break
    return " ".join(lines)


def _of_page(head: str) -> str:
    head = re.sub(r"\A---\n.*?\n---\n", "", head, flags=re.DOTALL)
    head = re.sub(r"^(#.*)\n", r"\1\n\n", head, flags=re.MULTILINE)
    paragraphs = [one for one in re.split(r"\n\s*\n", head) if one.strip()]
    prose = [one for one in paragraphs[:8] if not _NO_PROSE.match(one)]
    return first_paragraph(next(iter(prose or paragraphs), ""))
