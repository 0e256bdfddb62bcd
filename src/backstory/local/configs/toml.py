"""Edits to TOML that keep its comments and layout."""

import re
from typing import Any

import tomlrt

from backstory.clients.wiring import Keys, value_at
from backstory.model.errors import InputError


def load(text: str) -> Any:
    try:
        return tomlrt.loads(text).to_dict()
    except tomlrt.TOMLError as error:
        raise InputError(str(error)) from error


def put(text: str, keys: Keys, value: dict[str, Any]) -> str:
    """Set a table."""
    document = tomlrt.loads(text)
    table = value_at(document, keys)
    if table is not None:
        for name in set(table) - set(value):
            del table[name]
        table.update({name: item for name, item in value.items() if table.get(name) != item})
        return tomlrt.dumps(document)
    # At the very end, since the library would put it above the last table's commented-out lines.
    appended = text + _block(text, keys, value)
    try:
        tomlrt.loads(appended)
    except tomlrt.TOMLError:  # the parent is an inline table, which no header may extend
        value_at(document, keys[:-1])[keys[-1]] = value
        return tomlrt.dumps(document)
    return appended


def remove(text: str, keys: Keys) -> str:
    document = tomlrt.loads(text)
    block = _block(text, keys, value_at(document.to_dict(), keys))
    del value_at(document, keys[:-1])[keys[-1]]
    if len(keys) > 1 and not value_at(document, keys[:-1]) and f"[{keys[0]}]" not in text:
        del document[str(keys[0])]
    # The library takes the comments above a table with it, so first try cutting out the table's own lines.
    lines = _own_lines(keys)
    cuts = (text.replace(block, "", 1), re.sub(rf"(?:\r?\n)?{lines}", "", text), re.sub(lines, "", text))
    return next((cut for cut in cuts if _means(cut, document.to_dict())), tomlrt.dumps(document))


def _own_lines(keys: Keys) -> str:
    """Return a pattern for a table or one inside it, from its header to its last setting."""
    name = re.escape(".".join(map(str, keys)))
    header = rf"(?m:^)[ \t]*\[{name}[.\]].*\n?"
    comment, setting = r"[ \t]*(?:#.*)?\r?\n", r"[ \t]*[^\s#\[].*\n?"
    return rf"(?:{header}(?:(?:{comment})*+{setting})*+)+"


def _block(text: str, keys: Keys, value: dict[str, Any]) -> str:
    document = tomlrt.loads("")
    document.install(tuple(map(str, keys)), tomlrt.Table.section(value))
    block = ("\n" if text else "") + tomlrt.dumps(document)
    return block.replace("\n", "\r\n") if "\r\n" in text else block


def _means(text: str, content: dict[str, Any]) -> bool:
    try:
        return bool(load(text) == content)
    except InputError:
        return False
