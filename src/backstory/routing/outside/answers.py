"""Find the results in what a search tool answers. MCP gives them no common shape."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from backstory.model.errors import InputError
from backstory.model.plain import plain_time

_LISTS = ("results", "result", "hits", "matches", "items", "documents", "facts", "memories", "data")
_TITLES = ("title", "name")
_TEXTS = ("highlight", "snippet", "excerpt", "fact", "memory", "text", "content", "summary", "description")
_PLACES = ("url", "uri", "link", "path", "id", "uuid")
_TIMES = ("timestamp", "last_edited_time", "updated_at", "valid_at", "created_at", "date")
_DEEPEST = 8


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    place: str | None = None
    """Its address or its id at the source."""


def results_in(structured: object, texts: Sequence[str]) -> Iterator[Result]:
    """In the source's own order."""
    return _results(list(texts) if structured is None else structured, 0)


def _results(value: Any, depth: int) -> Iterator[Result]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        if (inner := _json_in(value)) is not None:
            yield from _results(inner, depth + 1)
        elif value.strip():
            yield Result(value)
    elif isinstance(value, list):
        for one in value:
            yield from _results(one, depth + 1)
    elif isinstance(value, dict) and value:
        if (inner := _listed_in(value)) is None:
            yield _result(value)
        else:
            yield from _results(inner, depth + 1)


def _json_in(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    return None


def _listed_in(fields: Mapping[str, Any]) -> Any:
    """Return the results that an object wraps. None if it is a result itself."""
    match fields:
        case {"ids": [list(ids)], "documents": [list(documents)]}:  # Chroma's columns, for one query
            return [{"id": id, "text": text} for id, text in zip(ids, documents, strict=False) if text]
        case {"result": only} if len(fields) == 1:  # how the SDK wraps what is no object
            return only or []
    named = next((fields[name] for name in _LISTS if isinstance(fields.get(name), list)), None)
    if named is not None or _first(fields, (*_TITLES, *_TEXTS, *_PLACES)):
        return named
    lists = [
        its for its in fields.values() if isinstance(its, list) and all(type(one) is dict for one in its)
    ]
    return lists or None


def _result(fields: Mapping[str, Any]) -> Result:
    body = _first(fields, _TEXTS) or " ".join(_plain_texts(fields, 0)) or "; ".join(_other_texts(fields))
    said = dict.fromkeys(filter(None, [_first(fields, _TITLES), body.strip()]))
    text = ": ".join(said) or json.dumps(fields, ensure_ascii=False)
    with suppress(InputError):
        if time := plain_time(_first(fields, _TIMES)):
            text = f"({time:%Y-%m-%d}) {text}"
    return Result(text, _first(fields, _PLACES))


def _first(fields: Mapping[str, Any], names: Sequence[str]) -> str | None:
    values = (fields.get(name) for name in names)
    return next((str(one) for one in values if type(one) in (str, int) and str(one).strip()), None)


def _other_texts(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if name not in (*_TITLES, *_PLACES, *_TIMES):
            values = value if isinstance(value, list) else [value]
            yield from (one for one in values if isinstance(one, str) and one.strip())


def _plain_texts(value: Any, depth: int) -> Iterator[str]:
    """Notion's API keeps a page's title deep among its properties."""
    if isinstance(value, dict) and isinstance(value.get("plain_text"), str):
        yield value["plain_text"]
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for one in value.values() if isinstance(value, dict) else value:
            yield from _plain_texts(one, depth + 1)
