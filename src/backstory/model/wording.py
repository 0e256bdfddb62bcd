"""Counts and excerpts, as the commands, the terminal app and the web app all say them."""

import re

_MARKS = re.compile(r"(?<!\S)#{2,6} |^# |```\w*|(?<![\w*])\*\*([^\s*/][^*\n]*)\*\*(?!\w)", re.MULTILINE)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def shortened(text: str, longest: int = 160) -> str:
    """On one line."""
    line = " ".join(text[: longest * 8].split())
    return line if len(line) <= longest else f"{line[: longest - 1].rstrip()}…"


def unmarked(markdown: str) -> str:
    """Without the marks of its headings, fences and bold."""
    return _MARKS.sub(r"\1", markdown)
