"""What is wrong in a TOML document, and on which line."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic_core import ErrorDetails

Keys = Sequence[str | int]

_MARK = "backstory-looks-here"
_MOST_TRIES = 200
MAX_KEY_PARTS = 20
# tomllib's memory grows with the square of a key's parts: 32 KB of them take a gigabyte.
_ENDLESS_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)
_EXPECTED = {
    "string_type": "must be text in quotes",
    "int_type": "must be a whole number, such as 1200",
    "int_parsing": "must be a whole number, such as 1200",
    "list_type": 'must be a list in brackets, such as ["docs/style.md"]',
    "dict_type": "must be a table, such as [roles.reviewer]",
    "model_type": "must be a table, such as [roles.reviewer]",
}


def load_toml(text: str) -> dict[str, Any]:
    """Raise nothing but ValueError."""
    if found := _ENDLESS_KEY.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise ValueError(f"A key is over the limit of {MAX_KEY_PARTS} parts (at line {line})")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply") from None


def line_of(text: str, keys: Keys) -> int:
    """Parsers keep no positions. The key's place is the one where renaming it makes a difference."""
    names = [key for key in keys if isinstance(key, str)]
    if not names:
        return 1
    for found in islice(
        re.finditer(rf"(?<![\w-]){re.escape(names[-1])}(?=[\"']?\s*[=.\]])", text), _MOST_TRIES
    ):
        with suppress(ValueError, LookupError, TypeError):
            renamed = load_toml(text[: found.start()] + _MARK + text[found.end() :])
            value = _value_at(renamed, [*names[:-1], _MARK])
            item = value[keys[-1]] if isinstance(keys[-1], int) else None
            quoted = re.compile(rf"[\"']{re.escape(item)}[\"']") if isinstance(item, str) else None
            place = (quoted and quoted.search(text, found.end())) or found
            return text.count("\n", 0, place.start()) + 1
    return line_of(text, names[:-1])


def _value_at(document: Any, names: Sequence[str]) -> Any:
    for name in names:
        document = document[name]
    return document


def described(fault: ErrorDetails, known_keys: Sequence[str]) -> str:
    name = ".".join(key for key in fault["loc"] if isinstance(key, str))
    if fault["type"] == "extra_forbidden":
        return f"There is no setting `{name}`. {_choice(str(fault['loc'][-1]), known_keys)}"
    if fault["type"] == "literal_error":
        allowed = re.findall(r"'(.*?)'", fault["msg"])
        return f"`{name}` has a wrong value. {_choice(str(fault['input']), allowed)}"
    if fault["type"] in _EXPECTED:
        each = "Each of " if isinstance(fault["loc"][-1], int) else ""
        return f"{each}`{name}` {_EXPECTED[fault['type']]}."
    return f"`{name}`: {fault['msg'].removeprefix('Value error, ')}."


def _choice(given: str, known: Sequence[str]) -> str:
    near = get_close_matches(given.lower()[:100], known, n=1)
    return f"Did you mean `{near[0]}`?" if near else f"Choose from: {', '.join(known)}."
