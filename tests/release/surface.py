"""List all that is public, a line for each thing. `python -m tests.release.surface` adds the new ones."""

import asyncio
import dataclasses
import importlib
import inspect
import pkgutil
import typing
from pathlib import Path
from types import SimpleNamespace

import click
from pydantic import TypeAdapter

import backstory
from backstory import integrations
from backstory.cli.group import backstory as commands
from backstory.mcp.managing import build_managing_server
from backstory.mcp.remote import RemoteServer
from backstory.mcp.tools import build_server
from backstory.model.export import Record
from backstory.model.spec import Spec
from backstory.server.team.openapi import description
from backstory.settings import Settings

PROMISED = Path(__file__).with_name("public.txt")


def of_schema(name, schema):
    """A line for each field and each choice."""
    for field, inner in schema.get("properties", {}).items():
        yield f"{name} {field}"
        for option in (inner, *inner.get("anyOf", ()), inner.get("items", {})):
            yield from (f"{name} {field}={choice}" for choice in option.get("enum", ()))


def needs(name, required):
    """One line, so that a further required argument takes a promised line away."""
    return f"{name} needs({', '.join(required)})"


def of_function(name, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    yield needs(name, [one.name for one in named if one.default is one.empty])
    for place, one in enumerate(named):
        position = "" if one.kind is one.KEYWORD_ONLY else f"@{place}"
        default = f"={one.default!r}" if isinstance(one.default, str | int | float | None) else ""
        yield f"{name} {one.name}{position}{default}"
    yield from of_result(inspect.signature(function).return_annotation)


def of_result(kind):
    if dataclasses.is_dataclass(kind) and kind.__module__.startswith("backstory."):
        for field in dataclasses.fields(kind):
            yield f"result {kind.__name__} {field.name}"
    for inner in typing.get_args(kind):
        yield from of_result(inner)


def of_object(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from of_function(name, thing)
    elif inspect.isclass(thing):
        yield from of_result(thing)
        ours = [base for base in thing.__mro__ if base.__module__.startswith("backstory")]
        bases = [base for base in thing.__bases__ if base not in ours or issubclass(base, Exception)]
        yield from (f"{name} is {base.__name__}" for base in bases if base is not object)
        for member in {member for base in ours for member in vars(base)}:
            is_made = (
                member == "__init__" and not dataclasses.is_dataclass(thing) and thing is not backstory.Memory
            )
            if (is_made or not member.startswith("_")) and inspect.isroutine(getattr(thing, member)):
                yield from of_function(f"{name}.{member}", getattr(thing, member))


def of_python():
    # Hermes alone can import its provider, and its own interface is the promise there.
    names = [one.name for one in pkgutil.iter_modules(integrations.__path__) if one.name != "hermes"]
    for module in (
        backstory,
        *(importlib.import_module(f"{integrations.__name__}.{name}") for name in names),
    ):
        for name in getattr(module, "__all__", ()):
            yield from of_object(f"python {module.__name__}.{name}", getattr(module, name))


def of_command(name, command):
    yield needs(name, [one.name for one in command.params if one.required])
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
        yield from (f"{name} {parameter.opts[0]}={one}" for one in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from of_command(f"{name} {inner}", command.get_command(context, inner))


def of_tools():
    servers = {
        "tool": build_server(SimpleNamespace(call=None), lambda: None),
        "tool(http)": RemoteServer(lambda *_: None),
        "tool(manage)": build_managing_server(None),
    }
    for kind, server in servers.items():
        for tool in asyncio.run(server.list_tools()):
            yield needs(f"{kind} {tool.name}", tool.input_schema.get("required", ()))
            yield from of_schema(f"{kind} {tool.name}", tool.input_schema)


def of_routes():
    described, shapes = description(), dict(description()["components"]["schemas"])
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            name = f"route {method.upper()} {path}"
            body = (
                route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            )
            body = shapes.pop(body["$ref"].rpartition("/")[2], {}) if "$ref" in body else body
            yield needs(name, body.get("required", ()))
            yield from of_schema(name, body)
            yield from (f"{name} ?{one['name']}" for one in route.get("parameters", ()) if "name" in one)
    for name, shape in shapes.items():
        yield from of_schema(f"json {name.rpartition('__')[2]}", shape)


def of_files():
    for kind, model in {"export": Record, "settings": Settings, "spec": Spec}.items():
        schema = TypeAdapter(model).json_schema()
        yield from of_schema(kind, schema)
        for name, shape in schema.get("$defs", {}).items():
            yield from of_schema(f"{kind} {name}", shape)


def public():
    return {*of_python(), *of_command("command backstory", commands), *of_tools(), *of_routes(), *of_files()}


def promised():
    return set(PROMISED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    PROMISED.write_text("\n".join(sorted(promised() | public())) + "\n", encoding="utf-8", newline="\n")
