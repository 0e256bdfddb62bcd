"""Everything that is printed goes through here, so that stored text is never markup or terminal control."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import click
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

Piece = str | Text | tuple[str, str]
"""Plain text, finished text, or plain text with a style."""

ID, PROJECT, QUIET, COMMAND = "yellow", "cyan", "dim", "bold cyan"

# Controls but for tab and newline, the marks that reorder text, and the line and paragraph separators.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_UNWRAPPED = 10_000_000
_READABLE_WIDTH = 120


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def styled(*pieces: Piece) -> Text:
    text = Text()
    for piece in pieces:
        if isinstance(piece, Text):
            text.append(piece)
        else:
            plain, style = (piece, None) if isinstance(piece, str) else piece
            text.append(harmless(plain), style)
    return text


def dotted(*pieces: Piece | None) -> Text:
    """Join the pieces that have any text."""
    texts = (styled(piece) for piece in pieces if piece)
    return styled((" · ", QUIET)).join(text for text in texts if text)


def advice(sentence: str, style: str = "") -> Text:
    """One of our own sentences, with its `commands` picked out."""
    text = styled((sentence, style))
    text.highlight_regex(r"(?<=`)backstory [^`]*(?=`)", f"not dim {COMMAND}")
    return text


def console_on(stream: TextIO) -> Console:
    """Wrap and colour for a person. In a pipe a line stays whole, for grep."""
    terminal = stream.isatty()
    console = Console(
        file=stream,
        force_terminal=terminal,
        color_system="auto" if terminal and not os.environ.get("NO_COLOR") else None,
        markup=False,
        emoji=False,
        highlight=False,
    )
    console.size = (min(console.width, _READABLE_WIDTH) if terminal else _UNWRAPPED, console.height)
    return console


def draw(renderable: RenderableType, indent: int = 0, stream: TextIO | None = None) -> None:
    console = console_on(stream or sys.stdout)
    with console.capture() as captured:
        console.print(Padding(renderable, (0, 0, 0, indent), expand=False) if indent else renderable)
    lines = captured.get().removesuffix("\n").split("\n")
    click.echo("\n".join(line.rstrip(" ") for line in lines), console.file, color=True)


def say(*pieces: Piece, indent: int = 0) -> None:
    draw(styled(*pieces), indent)


def say_done(*pieces: Piece) -> None:
    say(("✓ ", "green"), *pieces)


def heading(title: Piece) -> None:
    say()
    say((title, "bold") if isinstance(title, str) else title)


def table(columns: Sequence[Column], rows: Iterable[Sequence[Piece]], indent: int = 0) -> None:
    headed = any(column.header for column in columns)
    grid = Table(*columns, box=None, show_header=headed, header_style=QUIET, pad_edge=False)
    for row in rows:
        grid.add_row(*map(styled, row))
    draw(grid, indent)


def fields(rows: Iterable[tuple[str, Piece | None]], indent: int = 0) -> None:
    """Draw labels beside their values, leaving out those that have none."""
    columns = [Column(style=QUIET, no_wrap=True), Column(overflow="fold")]
    table(columns, [(label, value) for label, value in rows if value], indent)


def notice(sentence: str) -> None:
    """Say something that is not the command's data."""
    draw(advice(sentence, QUIET), stream=sys.stderr)


def warn(sentence: str) -> None:
    draw(styled(("Warning: ", "bold yellow"), advice(sentence)), stream=sys.stderr)


def complain(sentence: str) -> None:
    draw(styled(("Error: ", "bold red"), advice(sentence)), stream=sys.stderr)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    text = json.dumps(value, default=to_jsonable_python, ensure_ascii=False, indent=2)
    click.echo(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


# The library logs what a person should know, and that may quote a file's name.
logging.getLogger("backstory").addHandler(_Warnings(logging.WARNING))
