"""Edits to JSON with comments and trailing commas, or to JSON5, as splices of its text."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

import json5

from backstory.clients.wiring import Keys
from backstory.model.errors import InputError

MAX_DEPTH = 100

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Spelling:
    scalar: Callable[[str, int], tuple[Any, int]]
    """Gives the value at a position and its end, or raises ValueError."""
    quotes: tuple[str, ...]
    bare_name: re.Pattern[str] | None = None


def _json5_scalar(text: str, start: int) -> tuple[Any, int]:
    with suppress(ValueError):  # far quicker, where it will do
        value, end = _DECODER.raw_decode(text, start)
        if isinstance(value, str):
            return value, end
    value, error, end = json5.parse(text, start=start, consume_trailing=False)
    if error:
        raise json.JSONDecodeError("Expecting value", text, start)
    return value, end


JSON = Spelling(_DECODER.raw_decode, ('"',))
JSON5 = Spelling(_json5_scalar, ('"', "'"), re.compile(r"(?!\d)[\w$]+"))


@dataclass(slots=True)
class _Node:
    start: int
    end: int
    value: Any
    children: list["_Node"] = field(default_factory=list)
    key: str | int = 0
    lead: int = 0
    """Where it begins within its parent, counting the key."""
    comma: int | None = None


def load(text: str, spelling: Spelling = JSON) -> Any:
    return {} if _skip(text, 0) == len(text) else _parse(text, spelling).value


def put(text: str, keys: Keys, value: Any, spelling: Spelling = JSON) -> str:
    """Set a value. Missing objects on the way are made, and a position just past a list's end appends."""
    newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
    if _skip(text, 0) == len(text):
        text += f"{newline if text and not text.endswith(newline) else ''}{{}}{newline}"
    node = root = _parse(text, spelling, keys[0])
    unit = _indent_unit(text, root)
    for depth, key in enumerate(keys):
        child = _child(node, key)
        if child is None:
            for inner in reversed(keys[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, node, key, value, unit, newline)
        node = child
    indent = _indent_at(text, node.start)
    spread = newline in text[node.start : node.end]
    return text[: node.start] + _render(value, unit if spread else None, newline + indent) + text[node.end :]


def remove(text: str, keys: Keys, spelling: Spelling = JSON) -> str:
    parent = node = _parse(text, spelling, keys[0])
    for key in keys:
        child = _child(node, key)
        if child is None:
            return text
        parent, node = node, child
    around = text[parent.start + 1 : node.lead] + text[node.end : parent.end - 1]
    if not around.strip(" \t\r\n,"):
        return text[: parent.start + 1] + text[parent.end - 1 :]
    before, after = text[: node.lead], text[node.end :]
    if node.comma is not None:
        after = text[node.end : node.comma] + text[node.comma + 1 :]
    elif len(parent.children) > 1 and (comma := parent.children[-2].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    trimmed = before.rstrip(" \t")
    if not trimmed.endswith(("\r", "\n")):
        return trimmed + after
    # The line break before us may end a comment, so it goes only if another one follows.
    if after.lstrip(" \t").startswith(("\r", "\n")):
        return trimmed.removesuffix("\n").removesuffix("\r") + after
    return before + after


def _append(text: str, parent: _Node, key: str | int, value: Any, unit: str | None, newline: str) -> str:
    last = parent.children[-1] if parent.children else None
    close = parent.end - 1
    outer = _indent_at(text, parent.start)
    if last is not None and not _begins_line(text, last.lead):
        unit = None
    indent = _indent_at(text, last.lead) if last else outer + (unit or "")
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    member = label + _render(value, unit, newline + indent)
    if last is None:
        at = parent.start + 1
        if unit is None:
            return text[:at] + member + text[at:]
        ending = "" if newline in text[at:close] else newline + outer
        return text[:at] + newline + indent + member + ending + text[at:]
    at = last.end if last.comma is None else last.comma + 1
    # A comment at the end of the last member's line stays with that member.
    line_end = _end_of(_REST_OF_LINE, text, at)
    splice = line_end if unit is not None and text[line_end] in "\r\n" else at
    gap = " " if unit is None else newline + indent
    before, after = (",", "") if last.comma is None else ("", ",")
    return text[:at] + before + text[at:splice] + gap + member + after + text[splice:]


def _render(value: Any, unit: str | None, line_start: str) -> str:
    return json.dumps(value, indent=unit).replace("\n", line_start)


def _indent_unit(text: str, root: _Node) -> str | None:
    """Return one step of the file's indentation, or None if it is all on one line."""
    if not root.children:
        return "  "
    lead = root.children[0].lead
    return _indent_at(text, lead) if _begins_line(text, lead) else None


def _line_before(text: str, position: int) -> str:
    return text[max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1 : position]


def _begins_line(text: str, position: int) -> bool:
    return not _line_before(text, position).strip(" \t")


def _indent_at(text: str, position: int) -> str:
    line = _line_before(text, position)
    return line[: len(line) - len(line.lstrip(" \t"))]


def _child(parent: _Node, key: str | int) -> _Node | None:
    # Of two members with one name, clients take the last.
    return next((child for child in reversed(parent.children) if child.key == key), None)


def _parse(text: str, spelling: Spelling, edited: str | int | None = None) -> _Node:
    """Of the top-level members, only `edited` is sure to have its children located."""
    root = _value(text, spelling, _skip(text, 0), 0, edited)
    if (end := _skip(text, root.end)) < len(text):
        _fail(text, end, "Text after the end of the JSON")
    return root


def _plain(text: str, start: int) -> _Node | None:
    # Claude Code's state file runs to megabytes, which the standard decoder reads many times faster.
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(text, start)
        return _Node(start, end, value)
    return None


def _value(text: str, spelling: Spelling, start: int, depth: int, edited: str | int | None = None) -> _Node:
    if not text.startswith(("{", "["), start):
        try:
            value, end = spelling.scalar(text, start)
        except ValueError as error:
            _fail(text, start, getattr(error, "msg", "A number is too long").removesuffix(" at"))
        return _Node(start, end, value)
    if depth == MAX_DEPTH:
        _fail(text, start, f"Nesting deeper than {MAX_DEPTH} levels")
    closer = "}" if text[start] == "{" else "]"
    children: list[_Node] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if children and children[-1].comma is None:
            _fail(text, at, f"Expecting ',' or '{closer}'")
        lead = at
        key, at = _name(text, spelling, at) if closer == "}" else (len(children), at)
        child = _plain(text, at) if depth == 0 and key != edited else None
        child = child or _value(text, spelling, at, depth + 1)
        child.key, child.lead = key, lead
        children.append(child)
        at = _skip(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, _skip(text, at + 1)
    value = {c.key: c.value for c in children} if closer == "}" else [c.value for c in children]
    return _Node(start, at + 1, value, children)


def _name(text: str, spelling: Spelling, start: int) -> tuple[str, int]:
    """Return a member's name and where its value begins."""
    if text.startswith(spelling.quotes, start):
        name = _value(text, spelling, start, 0)
    elif bare := spelling.bare_name and spelling.bare_name.match(text, start):
        name = _Node(start, bare.end(), bare[0])
    else:
        _fail(text, start, "Expecting a name in double quotes")
    colon = _skip(text, name.end)
    if not text.startswith(":", colon):
        _fail(text, colon, "Expecting ':'")
    return name.value, _skip(text, colon + 1)


def _skip(text: str, position: int) -> int:
    return _end_of(_GAP, text, position)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position


def _fail(text: str, position: int, problem: str) -> NoReturn:
    line = len(re.findall(r"\r\n?|\n", text[:position])) + 1
    raise InputError(f"{problem} (line {line}, column {len(_line_before(text, position)) + 1})")
