"""The API's description, made from the operations' own types and docstrings."""

import inspect
from functools import cache
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import TupleSchema

from backstory.model.access import Grant
from backstory.model.results import Merged
from backstory.operations.context import OPERATIONS
from backstory.server.team.mem0_routes import ENDPOINTS, Endpoint
from backstory.server.team.offers import EXPORT, IMPORT, OFFERS, SECTIONS, Offer
from backstory.transport.over_http import RETRY_HEADER
from backstory.version import __version__

Schema = dict[str, Any]

_ERRORS = {
    401: "The key is missing, unknown, expired or revoked.",
    403: "The key may not do this, or the Origin is another's.",
    404: "Nothing that the caller can see has that id or name.",
    409: "It has changed since it was read, or is held by another.",
    413: "The body is over the limit.",
    421: "The server does not go by that Host.",
    422: "An argument is wrong, or past a limit.",
    429: "Over the rate limit. Wait for as long as Retry-After says.",
    502: "A model cannot be run.",
    503: "The database cannot be reached. Try again, with the same Idempotency-Key.",
}
_NEEDS = {"anyone": "", "person": "Not for a key with a role.", "admin": "Needs an admin key."}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Error(BaseModel):
    error: Literal[
        "InputError",
        "AccessError",
        "NotFoundError",
        "ConflictError",
        "ModelError",
        "StoreError",
        "BackstoryError",
    ]
    message: str = Field(description="What happened, what was kept and what to do next.")


class Health(BaseModel):
    status: Literal["ok"]


class _PlainLists(GenerateJsonSchema):
    def tuple_schema(self, schema: TupleSchema) -> Schema:
        """Schemathesis cannot check a reply against `prefixItems`, and a pair of like things needs none."""
        made = super().tuple_schema(schema)
        if (parts := made.get("prefixItems")) and all(part == parts[0] for part in parts):
            made["items"] = made.pop("prefixItems")[0]
        return made


def _parameter(name: str, place: str, description: str, **schema: Any) -> Schema:
    return {"name": name, "in": place, "description": description, "schema": {"type": "string"} | schema}


_PARAMETERS = {
    "store": _parameter("store", "query", "One of the key's stores. Default: its first."),
    "agent": _parameter("agent", "query", "The role to act as, if the key may take any, or a `user:NAME`."),
    "private": _parameter("private", "query", "Save for the key's owner alone.", enum=["true", "false"]),
    "reads_shared": _parameter(
        "reads_shared", "query", "Let a user read what the store shares.", enum=["true", "false"]
    ),
    "policy": _parameter("policy", "query", "A stricter policy.", enum=["open", "review", "read-only"]),
    "retry": _parameter(
        RETRY_HEADER, "header", "Random, and the same in a retry, which then writes nothing."
    ),
}


@cache
def description() -> Schema:
    types: dict[Any, Any] = {"error": Error, "health": Health}
    types |= {"whoami": Grant, "import": Merged}
    for name in OFFERS:
        types |= {(name, "in"): _arguments_of(name), name: get_type_hints(OPERATIONS[name])["return"]}
    content, schemas = _described(types)
    paths: Schema = {}
    for section, offers in SECTIONS.items():
        for name, offer in offers.items():
            route = _route(name, section, inspect.getdoc(OPERATIONS[name]) or "", content[name], offer)
            route["parameters"] += [_shared("parameters", "retry")] * offer.writes
            paths[f"/v1/{name}"] = {"post": route | {"requestBody": {"content": content[name, "in"]}}}
    paths |= _other_paths(content)
    types = {one: get_type_hints(one.answer)["return"] for one in ENDPOINTS}
    types |= {(one, "in"): _body_of(one) for one in ENDPOINTS if one.has_body}
    of_mem0, its_schemas = _described(types, "Mem0")
    for one in ENDPOINTS:
        paths.setdefault(one.path.replace(":path", ""), {})[one.method.lower()] = _mem0_route(one, of_mem0)
    errors = {str(code): {"description": why, "content": content["error"]} for code, why in _ERRORS.items()}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Backstory",
            "version": __version__,
            "description": "One memory for a team's agents.",
        },
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas | its_schemas,
            "parameters": _PARAMETERS,
            "responses": errors,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(types: dict[Any, Any], prefix: str = "") -> tuple[dict[Any, Schema], Schema]:
    """Return each type as a body's content, and the schemas that those refer to."""
    made, shared = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(kind)) for key, kind in types.items()],
        ref_template=f"#/components/schemas/{prefix}{{model}}",
        schema_generator=_PlainLists,
    )
    content = {key: {"application/json": {"schema": schema}} for (key, _), schema in made.items()}
    return content, {prefix + name: schema for name, schema in shared["$defs"].items()}


def _other_paths(content: Schema) -> Schema:
    export = _route("export", "store", "Give all that the caller can see, as JSON Lines.", _FILE, EXPORT)
    export["parameters"].append(_parameter("packed", "query", "Pack it with gzip.", type="boolean"))
    take = _route("import", "store", "Check an export whole, and then merge it.", content["import"], IMPORT)
    take["parameters"].append(_parameter("dry_run", "query", "Only count.", type="boolean"))
    health = _route("health", "server", "Say whether the database answers.", content["health"])
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "/v1/export": {"get": export},
        "/v1/import": {"post": take | {"requestBody": {"required": True, "content": _FILE}}},
        "/v1/whoami": {"get": _route("whoami", "server", "Say what the key allows.", content["whoami"])},
        "/metrics": {
            "get": _route(
                "metrics", "server", "Give an admin of the default store this replica's metrics.", text
            )
        },
        "/health": {"get": health | {"security": []}},
    }


def _mem0_route(one: Endpoint, content: dict[Any, Schema]) -> Schema:
    route = _route(f"mem0_{one.answer.__name__}", "Mem0", inspect.getdoc(one.answer) or "", content[one])
    route["parameters"].append(_shared("parameters", "store"))
    for name in one.takes.model_fields:
        if name in one.in_path:
            route["parameters"].append(_parameter(name, "path", "") | {"required": True})
        elif not one.has_body:
            route["parameters"].append(_parameter(name, "query", ""))
    return route | ({"requestBody": {"content": content[one, "in"]}} if one.has_body else {})


def _body_of(one: Endpoint) -> type[BaseModel]:
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in one.takes.model_fields.items()
        if name not in one.in_path
    }
    title = f"{one.answer.__name__.title().replace('_', '')}Arguments"
    return create_model(title, __config__=ConfigDict(extra="forbid"), **fields)


def _route(name: str, section: str, text: str, gives: Schema, offer: Offer | None = None) -> Schema:
    needs = [_NEEDS[offer.who], "Not for a read-only key." * offer.writes] if offer else []
    return {
        "operationId": name,
        "tags": [section],
        "summary": text.splitlines()[0],
        "description": f"{text}\n\n{' '.join(needs).strip()}".strip(),
        "parameters": [_shared("parameters", one) for one in _PARAMETERS if offer and one != "retry"],
        "responses": {"200": {"description": "Done.", "content": gives}}
        | {str(code): _shared("responses", str(code)) for code in _ERRORS},
    }


def _shared(kind: str, name: str) -> Schema:
    return {"$ref": f"#/components/{kind}/{name}"}


def _arguments_of(name: str) -> type[BaseModel]:
    function = OPERATIONS[name]
    hints = get_type_hints(function, include_extras=True)
    _, *parameters = inspect.signature(function).parameters.values()
    # By an alias, since a model has names of its own.
    fields: dict[str, Any] = {
        f"field_{one.name}": (
            hints[one.name],
            Field(... if one.default is one.empty else one.default, alias=one.name),
        )
        for one in parameters
    }
    title = name.title().replace("_", "") + "Arguments"
    return create_model(title, __config__=ConfigDict(extra="forbid"), **fields)
