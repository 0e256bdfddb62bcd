"""Edits to a setting in a section of a YAML file, as splices of its text."""

import re
from typing import Any

import yaml

from backstory.clients.wiring import Keys
from backstory.model.errors import InputError

_Member = tuple[yaml.Node, yaml.Node]


def load(text: str) -> Any:
    try:
        document = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f" (line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise InputError(f"It is not YAML: {error.problem}{line}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError("It holds a character, a value or a nesting that YAML cannot") from error
    if not isinstance(document, dict):
        return {} if document is None else document
    # A heading with nothing under it is an empty section.
    return {name: {} if value is None else value for name, value in document.items()}


def put(text: str, keys: Keys, word: str) -> str:
    section, name = keys
    before = load(text)
    edited = _with_setting(text, str(section), str(name), word)
    return _checked(edited, before | {section: before.get(section, {}) | {name: word}}, keys)


def remove(text: str, keys: Keys) -> str:
    """Take out a setting or an empty section. One that shares its line is only emptied."""
    key: yaml.Node
    value: yaml.Node = yaml.compose(text, yaml.SafeLoader) or yaml.MappingNode("", [])
    for name in keys:
        if (member := _member(value, name)) is None:
            raise _beyond_us(keys)
        key, value = member
    start, end = text.rfind("\n", 0, key.start_mark.index) + 1, _line_end(text, key.start_mark.index)
    if not (text[start : key.start_mark.index] + text[value.end_mark.index : end]).strip():
        return text[:start] + text[end:]
    if len(keys) == 1:
        return text
    return text[: value.start_mark.index] + "''" + text[value.end_mark.index :]


def _with_setting(text: str, section: str, name: str, word: str) -> str:
    newline, setting = "\r\n" if "\r\n" in text else "\n", f"{name}: {word}"
    root = yaml.compose(text, yaml.SafeLoader)
    if (heading := _member(root, section)) is None:
        if isinstance(root, yaml.MappingNode) and root.flow_style:
            return _first_in_braces(text, root, f"{section}: {{{setting}}}")
        return _inserted(text, len(text), f"{section}:{newline}  {setting}", newline)
    key, body = heading
    if member := _member(body, name):
        return _replaced(text, member[1], word)
    if isinstance(body, yaml.ScalarNode) and body.value:  # null or ~
        return _replaced(text, body, f"{{{setting}}}")
    if isinstance(body, yaml.MappingNode) and body.flow_style:
        return _first_in_braces(text, body, setting)
    indent = body.value[0][0].start_mark.column if body.value else key.start_mark.column + 2
    return _inserted(text, _line_end(text, key.end_mark.index), " " * indent + setting, newline)


def _member(node: yaml.Node | None, name: str | int) -> _Member | None:
    members: list[_Member] = node.value if isinstance(node, yaml.MappingNode) else []
    # Of two members with one name, the last counts.
    return next((member for member in reversed(members) if member[0].value == name), None)


def _replaced(text: str, node: yaml.Node, value: str) -> str:
    start, end = node.start_mark.index, node.end_mark.index
    return text[:start] + (" " if start == end else "") + value + text[end:]


def _first_in_braces(text: str, node: yaml.MappingNode, member: str) -> str:
    at = text.index("{", node.start_mark.index) + 1
    return text[:at] + member + (", " if node.value else "") + text[at:]


def _inserted(text: str, at: int, lines: str, newline: str) -> str:
    unended = at and text[at - 1] not in "\r\n"
    return text[:at] + (newline + lines if unended else lines + newline) + text[at:]


def _line_end(text: str, position: int) -> int:
    return found.end() if (found := re.compile(r"\r\n?|\n").search(text, position)) else len(text)


def _checked(text: str, meaning: Any, keys: Keys) -> str:
    """An anchor can make one line speak for several places."""
    try:
        if load(text) == meaning:
            return text
    except (InputError, RecursionError):
        pass
    raise _beyond_us(keys)


def _beyond_us(keys: Keys) -> InputError:
    name = ".".join(map(str, keys))
    return InputError(f'Its layout does not let "{name}" change alone. Write that section as plain lines')
