"""A note's text as sentences, and the parts of it that are not the writer's own prose."""

import re

_FENCE = r"^[ \t]*(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
_CODE = rf"{_FENCE}|^(?: {{4}}|\t)(?![ \t]*(?:[-*+]|\d+\.) ).*|(?P<ticks>`{{1,10}}+).+?(?P=ticks)"
_WRAPPED = r"(?:[^{}\n]|\n(?!\n)){{1,1000}}+"
_QUOTATION = "|".join(
    [
        r"^[ \t]*>.*",
        *(a + _WRAPPED.format(a + b) + b for a, b in ('""', "“”", "«»")),
        r"(?<!\w)['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){1,300}+['’](?!\w)",
    ]
)
LITERAL = re.compile(f"{_CODE}|{_QUOTATION}", re.MULTILINE)
_SENTENCE = re.compile(
    r"\S(?:[^\n.!?。]|(?<=\be\.g)\.|(?<=\bi\.e)\.|[.!?](?!\s|$)|(?<=\b\d)\.(?<=^\d\.))*+[.!?。]?", re.M
)
CODE_NAME = re.compile(r"`[^`\n]+`|\b[A-Za-z][a-z]+(?:[A-Z]|_[a-z])\w+|\b[\w-]{2,100}\.[a-z]{1,4}\b")
MASK = "\ufffc"


def masked(text: str) -> str:
    """Blank out code and quotations, and keep every offset."""
    return LITERAL.sub(lambda found: MASK * len(found[0]), text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """A line's end also ends a sentence. Code and quotations are never cut."""
    return [found.span() for found in _SENTENCE.finditer(masked(text))]


def sentences(text: str) -> list[str]:
    return [text[start:end].rstrip() for start, end in sentence_spans(text)]
