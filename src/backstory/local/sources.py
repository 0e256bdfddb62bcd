"""Add an outside source to the settings once it has answered, list them, and take one out."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from backstory.local.configs import files, toml
from backstory.local.configs.settings_file import edited_settings
from backstory.model.errors import BackstoryError, InputError, NotFoundError
from backstory.model.locations import STORE_NAME
from backstory.model.validation import complaint
from backstory.routing.outside.tokens import Tokens, saved_tokens, token_file
from backstory.settings import FILE_NAME, load_settings
from backstory.settings.sources import Source

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

# `npx` and `uvx` fetch a server the first time that it runs.
_FIRST_SECONDS = 60.0
_QUERY_NAMES = ("query", "q", "query_texts", "query_text", "search", "question", "text")


@dataclass(frozen=True, slots=True)
class ListedSource:
    name: str
    server: str
    """Its command, or its URL as far as the host: either may hold a token."""
    tool: str
    query_argument: str
    seconds: float
    stores: tuple[str, ...]
    agents: tuple[str, ...]
    tokens: tuple[str, ...]
    """The names of its saved variables and headers."""


def list_sources(data: Path) -> list[ListedSource]:
    return [_listed(data, name, source) for name, source in load_settings(data).sources.items()]


def _listed(data: Path, name: str, source: Source) -> ListedSource:
    tokens, url = saved_tokens(data, name, source), urlsplit(source.url or "")
    server = f"{url.scheme}://{url.netloc}" if source.url else shlex.join(source.command)
    return ListedSource(
        name,
        tokens.hidden_in(server, source),
        source.tool,
        source.query_argument,
        source.seconds,
        source.stores,
        source.agents,
        (*tokens.variables, *tokens.headers),
    )


def add_source(data: Path, name: str, given: Mapping[str, Any], tokens: Tokens) -> ListedSource:
    """`given` holds its settings. The tool and its query argument are found out if need be."""
    if not re.fullmatch(STORE_NAME, name):
        raise InputError("A source's name is at most 60 letters, digits, dashes and underscores.")
    if any(other != name and other.casefold() == name.casefold() for other in load_settings(data).sources):
        raise InputError(f"Another source's name differs from {name!r} only in case. Choose another.")
    _with_source(data, name, source := _checked(given))  # before anything is started
    try:
        tool = _tool_among(_tools_of(source, tokens, given.get("seconds")), given.get("tool"))
        source = _checked({**given, "tool": tool.name, **_query_of(tool, given)})
    except BackstoryError as error:
        why = tokens.hidden_in(str(error), source)
        raise InputError(f"The source {name!r} was not added. {why}") from None
    text, saved = _with_source(data, name, source), token_file(data, name)
    for folder in (data, saved.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.write(saved, tokens.as_saved(source))
    files.write(data / FILE_NAME, text)
    return _listed(data, name, source)


def remove_source(data: Path, name: str) -> None:
    if name not in (known := load_settings(data).sources):
        choice = f"Name one of: {', '.join(known)}." if known else "None is attached."
        raise NotFoundError(f"There is no source {name!r}. {choice}")
    files.write(data / FILE_NAME, edited_settings(data, lambda text: toml.remove(text, ("sources", name))))
    token_file(data, name).unlink(missing_ok=True)


def _checked(given: Mapping[str, Any]) -> Source:
    try:
        return Source.model_validate(given)
    except ValidationError as error:
        raise InputError(f"Nothing was changed: {complaint(error)}.") from None


def _with_source(data: Path, name: str, source: Source) -> str:
    table = source.model_dump(mode="json", exclude_unset=True)
    return edited_settings(data, lambda text: toml.put(text, ("sources", name), table))


def _tools_of(source: Source, tokens: Tokens, seconds: float | None) -> "list[Tool]":
    from backstory.routing.outside.client import Conversation  # the MCP SDK takes a second to import

    async def list_all(client: "Client") -> "list[Tool]":
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools

    patient = source.model_copy(update={"seconds": seconds or _FIRST_SECONDS})
    return Conversation(patient, tokens, list_all).answer()


def _tool_among(tools: "list[Tool]", named: str | None) -> "Tool":
    if named:
        chosen = [tool for tool in tools if tool.name == named]
    else:
        chosen = [tool for tool in tools if tool.name == "search"] or [
            tool for tool in tools if _may_search(tool)
        ]
    if len(chosen) != 1:
        lacking = f"It has no tool {named!r}." if named else "It is not clear which tool searches."
        raise InputError(
            f"{lacking} Give --tool, one of: {', '.join(tool.name for tool in tools) or 'none'}."
        )
    [tool] = chosen
    if tool.annotations and (tool.annotations.read_only_hint is False or tool.annotations.destructive_hint):
        raise InputError(f"Its tool {tool.name!r} says that it changes things, and a source is only read.")
    return tool


def _may_search(tool: "Tool") -> bool:
    words = set(re.findall(r"[a-z]+", tool.name.lower()))
    # A `query` tool may run SQL, so it is taken only by name.
    return "search" in words and not words & {"replace", "save", "create", "delete", "update"}


def _query_of(tool: "Tool", given: Mapping[str, Any]) -> dict[str, Any]:
    schemas, fixed = tool.input_schema.get("properties") or {}, given.get("arguments", {})
    if unknown := [name for name in fixed if name not in schemas]:
        raise InputError(f"Its tool {tool.name!r} takes no {unknown[0]!r}. It takes: {', '.join(schemas)}.")
    texts = [name for name, its in schemas.items() if name not in fixed and _types(its) & {"string", "array"}]
    needed = [name for name in tool.input_schema.get("required") or () if name not in fixed]
    likely = [name for name in _QUERY_NAMES if name in texts] or (needed if len(needed) == 1 else [])
    name = given.get("query_argument") or next(iter(likely), None)
    if name not in texts:
        raise InputError(
            f"Say which argument of {tool.name!r} takes the query: give --query-argument, "
            f"one of: {', '.join(texts) or 'none'}."
        )
    if missing := [one for one in needed if one != name]:
        raise InputError(
            f"Its tool {tool.name!r} also needs {missing[0]!r}. Give --argument {missing[0]}=VALUE."
        )
    found: dict[str, Any] = {"query_argument": name}
    if "string" not in _types(schemas[name]):
        found["query_is_list"] = True
    if fixed:
        found["arguments"] = {one: _typed(one, text, schemas[one]) for one, text in fixed.items()}
    return found


def _types(schema: Any) -> set[str]:
    """A schema that names no type takes text as well."""
    if not isinstance(schema, dict):
        return {"string"}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return {kind for choice in choices for kind in _types(choice)}
    kinds = schema.get("type", "string")
    return set(kinds) if isinstance(kinds, list) else {kinds}


def _typed(name: str, text: str, schema: Any) -> Any:
    if "string" in _types(schema):
        return text
    try:
        value = json.loads(text)
        toml.put("", ("trial",), {name: value})  # TOML has no null
    except (ValueError, TypeError):
        kind = min(_types(schema))
        raise InputError(f"{name!r} is of the type {kind}. Write its value as JSON, without null.") from None
    return value
