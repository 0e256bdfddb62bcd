"""Putting our parts into a config's text, and taking them out again."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from backstory.clients.base import Json
from backstory.clients.wiring import SERVER_NAME, Config, Hook, Keys, Part, Server, Switch, value_at
from backstory.local.configs import jsonc, toml, yaml
from backstory.model.errors import InputError


@dataclass(frozen=True)
class Syntax:
    load: Callable[[str], Any]
    put: Callable[[str, Keys, Any], str]
    remove: Callable[[str, Keys], str]


_JSON = Syntax(jsonc.load, jsonc.put, jsonc.remove)
_JSON5 = Syntax(
    partial(jsonc.load, spelling=jsonc.JSON5),
    partial(jsonc.put, spelling=jsonc.JSON5),
    partial(jsonc.remove, spelling=jsonc.JSON5),
)
_BY_SUFFIX = {
    ".toml": Syntax(toml.load, toml.put, toml.remove),
    ".yaml": Syntax(yaml.load, yaml.put, yaml.remove),
}


def _syntax(config: Config) -> Syntax:
    return _JSON5 if config.json5 else _BY_SUFFIX.get(config.path.suffix, _JSON)


def content(config: Config, text: str) -> Json:
    document = _syntax(config).load(text)
    if not isinstance(document, dict):
        raise InputError("Expecting an object of settings (line 1)")
    return document


def with_parts(config: Config, text: str) -> str:
    syntax = _syntax(config)
    document = content(config, text)
    for name, value in config.required.items():
        if name not in document:
            text = syntax.put(text, (name,), value)
    for part in config.parts:
        text = _with_part(syntax, text, part)
    return text


def _with_part(syntax: Syntax, text: str, part: Part) -> str:
    document = syntax.load(text)
    if places := part.find(document):
        for repeat in reversed(places[1:]):
            text = _without(syntax, text, repeat)
        found = value_at(document, places[0])
        wanted = part.updated(found)  # in place, because Codex ties its approval to the position
        return text if wanted == found else syntax.put(text, places[0], wanted)
    _require_room(document, part)
    if isinstance(part, Switch):
        return syntax.put(text, part.keys, part.value) if part.is_unset(document) else text
    if isinstance(part, Server):
        return syntax.put(text, (*part.container, SERVER_NAME), part.value)
    item: Any = part.value
    if isinstance(part, Hook) and part.group is not None:
        item = part.group | {"hooks": [item]}
    return syntax.put(text, (*part.container, len(value_at(document, part.container) or [])), item)


def _require_room(document: Any, part: Part) -> None:
    for depth, key in enumerate(part.container, 1):
        if key not in document:
            return
        document = document[key]
        is_list = depth == len(part.container) and not isinstance(part, Server | Switch)
        if not isinstance(document, list if is_list else dict):
            name = ".".join(map(str, part.container[:depth]))
            raise InputError(f'"{name}" should be {"a list" if is_list else "an object"}')
    if isinstance(part, Server) and SERVER_NAME in document:
        raise InputError(f'It has an MCP server named "{SERVER_NAME}" that setup did not add')


def _without(syntax: Syntax, text: str, keys: Keys) -> str:
    """Remove a part, and the group around a hook if it holds no other."""
    is_grouped = len(keys) > 3 and keys[-2] == "hooks" and isinstance(keys[-1], int)
    if is_grouped and len(value_at(syntax.load(text), keys[:-1])) == 1:
        keys = keys[:-2]
    return syntax.remove(text, keys)


def without_parts(config: Config, text: str, keep: Collection[Keys]) -> str:
    """Take our parts out, with each container that this empties unless it is one to `keep`."""
    syntax = _syntax(config)
    content(config, text)
    for part in config.parts:
        while places := part.find(syntax.load(text)):
            text = _without(syntax, text, places[-1])
            for keys in reversed(_way_to(part)):
                if keys not in keep and value_at(syntax.load(text), keys) in ({}, []):
                    text = syntax.remove(text, keys)
    return text


def containers(config: Config, text: str) -> list[Keys]:
    """Return which of the containers that our parts go into are there."""
    document = content(config, text)
    ways = dict.fromkeys(keys for part in config.parts for keys in _way_to(part))
    return [keys for keys in ways if value_at(document, keys) is not None]


def _way_to(part: Part) -> list[Keys]:
    return [part.container[:depth] for depth in range(1, len(part.container) + 1)]


def is_bare(config: Config, text: str) -> bool:
    """Whether the text says nothing, not even in a comment."""
    return "".join(text.split()) in ("", "{}", json.dumps(config.required, separators=(",", ":")))


def excerpt(config: Config, text: str) -> str:
    """Return our parts alone, a line each. Any other line of the file may hold a key."""
    document = content(config, text)
    lines = []
    for part in config.parts:
        for keys in part.find(document):
            place = ".".join(map(str, keys if isinstance(part, Server | Switch) else part.container))
            lines.append(f"{place}: {json.dumps(part.ours(value_at(document, keys)), ensure_ascii=False)}\n")
    return "".join(lines)
