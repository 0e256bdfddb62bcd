"""Markdown with YAML front matter. Every value is read as text, so `no` and `1.10` stay what was typed."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import yaml

from backstory.model.errors import InputError

MAX_FRONT_MATTER = 200_000
MAX_DEPTH = 8

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_STARTS_WITH_KEY = re.compile(r"""(?:[ \t]*(?:#.*)?\n)*+[ \t]*["']?[\w -]{1,40}["']?:""")
_BARE = re.compile(r"[^\W\d_][\w ./,'()-]*[\w.)]")
_NULLS = ("", "~", "null", "Null", "NULL")
_KEYWORDS = ("null", "true", "false", "yes", "no", "on", "off")
_UNPRINTABLE = re.compile("[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]")
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class LineError(InputError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass(frozen=True, slots=True)
class Property:
    line: int
    values: tuple[str, ...]
    source: str
    """The key and its value as they were typed."""


@dataclass(frozen=True, slots=True)
class Document:
    properties: dict[str, Property]
    """By their keys, in lower case and with underscores."""
    body: str


def decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LineError(
            content.count(b"\n", 0, error.start) + 1, "It is not UTF-8. Save it as UTF-8."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LineError(line, "It holds a NUL character. Save it as UTF-8 text.")
    return re.sub(r"\r\n?", "\n", text)


def split(text: str) -> tuple[str, str]:
    """Return the front matter, padded so that its lines keep their numbers, and the body."""
    opening = _OPENING.match(text)
    if not opening:
        return "", text
    closing = _CLOSING.search(text, opening.end())
    if not _STARTS_WITH_KEY.match(text, opening.end()):
        empty = closing and not text[opening.end() : closing.start()].strip()
        return "", text[closing.end() :] if closing and empty else text  # a rule across the page
    line = opening[0].count("\n")
    if not closing:
        raise LineError(line, "The front matter never ends. Close it with a line of `---`.")
    return "\n" * line + text[opening.end() : closing.start()], text[closing.end() :]


def parse(text: str) -> Document:
    head, body = split(text)
    head = head.replace("\xa0", " ")  # pasted from a page, where YAML wants a space
    if len(head) > MAX_FRONT_MATTER:
        raise LineError(
            1, f"The front matter is over {MAX_FRONT_MATTER:,} characters. Move some to the text."
        )
    try:
        _check_shape(head)
        root = yaml.compose(head, _LOADER)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if error.context and "scanning" in error.context else error.problem_mark
        advice = "Write each line as `key: value`, indent with spaces, and quote a value that has a colon."
        line = mark.line + 1 if mark else 1
        raise LineError(line, f"The front matter is not YAML ({error.problem}). {advice}") from None
    except yaml.YAMLError:
        raise LineError(1, "The front matter holds a control character. Take it out.") from None
    if root and not isinstance(root, yaml.MappingNode):
        raise LineError(root.start_mark.line + 1, "Write the front matter as lines of `key: value`.")
    properties, lines = {}, head.split("\n")
    for key, value in root.value if root else ():
        name, line = re.sub("[ -]", "_", str(key.value).lower()), key.start_mark.line + 1
        if name in properties:
            raise LineError(line, "This key is given twice. Keep one.")
        source = head[key.start_mark.index : value.end_mark.index].rstrip()
        properties[name] = Property(line, tuple(_texts(value, head, lines)), source)
    return Document(properties, body)


def _check_shape(head: str) -> None:
    depth = 0
    for event in yaml.parse(head, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            raise LineError(line, "Aliases are not read. Quote a value that starts with `*`.")
        if depth > MAX_DEPTH:
            raise LineError(line, f"The front matter is nested more than {MAX_DEPTH} deep.")


def _texts(node: yaml.Node, head: str, lines: list[str], in_brackets: bool = False) -> Iterator[str]:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _texts(item, head, lines, bool(node.flow_style))
    elif not isinstance(node, yaml.ScalarNode):
        # YAML takes the sentence `- Cheap: no servers` for a mapping.
        yield head[node.start_mark.index : node.end_mark.index].strip()
    elif node.style:
        yield from filter(None, [node.value.strip()])
    elif node.value not in _NULLS:
        # It would also take the end of `Review pull request #12` for a comment.
        rest = "" if in_brackets else lines[node.end_mark.line][node.end_mark.column :]
        yield node.value + (rest.rstrip() if re.match(r" #[^\s#]", rest) else "")


def compose(properties: Mapping[str, str | Sequence[str] | None], body: str, kept: Sequence[str] = ()) -> str:
    """Leave out what is empty, and add the `kept` lines. PyYAML would take seconds over a large vault."""
    lines = []
    for key, value in properties.items():
        if value and isinstance(value, str):
            lines.append(f"{key}: {scalar(value)}")
        elif value:
            lines += [f"{key}:", *(f"  - {scalar(item)}" for item in value)]
    return "\n".join(["---", *lines, *kept, "---", body, ""])


def scalar(text: str) -> str:
    if (_BARE.fullmatch(text) and text.lower() not in _KEYWORDS) or re.fullmatch(
        r"\d{4}-\d\d-[\dT:Z]+", text
    ):
        return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
