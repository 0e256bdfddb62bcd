"""How a client describes what setup adds to its files."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from backstory.clients.base import Hooks, Json, Machine, Reader
from backstory.clients.launcher import CACHE_VARIABLES, Launcher, program_of, program_of_hook

Keys = tuple[str | int, ...]
"""A way into a document: names of members and positions in lists."""

SERVER_NAME = "backstory"
HOOK_SECONDS = 10


def value_at(document: Any, keys: Keys) -> Any:
    """Return what lies at `keys`, or None."""
    for key in keys:
        if isinstance(document, dict):
            document = document.get(key)
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        else:
            return None
    return document


def _positions(document: Any, keys: Keys) -> list[Keys]:
    items = value_at(document, keys)
    return [(*keys, index) for index in range(len(items))] if isinstance(items, list) else []


@dataclass(frozen=True)
class Server:
    """Our member of the client's table of MCP servers."""

    table: str
    value: Json
    env_key: str = "env"
    within: Keys = ()
    """The way to the table, where it is not at the top."""

    @property
    def container(self) -> Keys:
        return (*self.within, self.table)

    def find(self, document: Any) -> list[Keys]:
        keys = (*self.container, SERVER_NAME)
        return [keys] if self.program(value_at(document, keys)) else []

    def program(self, found: Any) -> str | None:
        command, arguments = value_at(found, ("command",)), value_at(found, ("args",))
        words = [command, *arguments] if isinstance(arguments, list) else command
        return program_of(words, "mcp") if isinstance(words, list) else None

    def updated(self, found: Json) -> Json:
        """Return the entry as we want it, with what the person added to it."""
        env = {name: value for name, value in self._env(found).items() if name not in CACHE_VARIABLES}
        env |= self._env(self.value)
        entry = found | self.value
        if env or self._env(found):
            entry[self.env_key] = env
        return entry

    def ours(self, found: Json) -> Json:
        """Return the entry without the person's additions, which may be keys."""
        entry = {name: found[name] for name in self.value if name in found and name != self.env_key}
        env = {name: value for name, value in self._env(found).items() if name in CACHE_VARIABLES}
        return entry | ({self.env_key: env} if env else {})

    def _env(self, entry: Json) -> Json:
        env = entry.get(self.env_key)
        return env if isinstance(env, dict) else {}


@dataclass(frozen=True)
class Hook:
    """Our handler in the list of one event."""

    client: str
    event: str
    value: Json
    group: Json | None = None
    """The other members of the group around the handler; None where the client has no groups."""

    @property
    def container(self) -> Keys:
        return ("hooks", self.event)

    def find(self, document: Any) -> list[Keys]:
        places = _positions(document, self.container)
        if self.group is not None:
            places = [keys for group in places for keys in _positions(document, (*group, "hooks"))]
        return [keys for keys in places if self.program(value_at(document, keys))]

    def program(self, found: Any) -> str | None:
        return program_of_hook(value_at(found, ("command",)), self.client)

    def updated(self, found: Json) -> Json:
        return self.value | found | {"command": self.value["command"]}

    def ours(self, found: Json) -> Json:
        return {name: found[name] for name in self.value if name in found}


@dataclass(frozen=True)
class Permission:
    """Our string in a list of allowed tools."""

    container: Keys
    value: str

    def find(self, document: Any) -> list[Keys]:
        places = _positions(document, self.container)
        return [keys for keys in places if value_at(document, keys) == self.value]

    def updated(self, found: str) -> str:
        return found

    def ours(self, found: str) -> str:
        return found


@dataclass(frozen=True)
class Switch:
    """The setting that turns our plugin on. Another value that the person gave it stays."""

    keys: Keys
    value: str | bool

    @property
    def container(self) -> Keys:
        return self.keys[:-1]

    def find(self, document: Any) -> list[Keys]:
        return [self.keys] if value_at(document, self.keys) == self.value else []

    def is_unset(self, document: Any) -> bool:
        return value_at(document, self.keys) in (None, "")

    def updated(self, found: str | bool) -> str | bool:
        return found

    def ours(self, found: str | bool) -> str | bool:
        return found


Part = Server | Hook | Permission | Switch


@dataclass(frozen=True)
class Config:
    """A JSON, TOML or YAML file that we share with the client and the person."""

    path: Path
    parts: list[Part]
    required: Json = field(default_factory=dict)
    """Top-level members without which the client ignores the file."""
    wanted: bool = True
    """False for a file where an earlier setup may have left parts that now belong elsewhere."""
    json5: bool = False
    """Whether its client also reads bare names and single quotes."""


@dataclass(frozen=True)
class Plugin:
    """A file of hooks that is wholly ours."""

    path: Path
    text: str
    program: Callable[[str], str | None]
    """The program that such a file starts; None if the text is someone else's."""
    store: Callable[[str], str | None] | None = None
    """For a plugin that also starts the MCP server: the data folder that such a file names."""


@dataclass(frozen=True)
class Finding:
    """One link between a client and Backstory, as `doctor` reports it."""

    client: str
    subject: Literal["config", "mcp", "hooks", "program", "approval", "enabled", "plugin"]
    ok: bool
    message: str
    cure: str = ""


Documents = Callable[[Path], Json]
"""Gives the content of a config file, which is empty if the file is missing."""


@dataclass(frozen=True)
class SkillFolders:
    in_repository: str
    personal: Callable[[Machine], Path]


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    installed: Callable[[Machine], bool]
    files: Callable[[Machine, Launcher], list[Config | Plugin]]
    reader: Reader | None = None
    hooks: Hooks | None = None
    obstacles: Callable[[Machine, Documents], list[Finding]] = lambda machine, documents: []
    """What in the client's own settings keeps sound wiring from working."""
    has_our_plugin: Callable[[Machine], bool] = lambda machine: False
    """Whether a plugin from its marketplace runs `backstory` for what setup has not wired."""
    skills: SkillFolders | None = None


def on_path(machine: Machine, program: str) -> bool:
    return shutil.which(program, path=machine.env.get("PATH", "")) is not None


def stdio_server(launcher: Launcher, table: str = "mcpServers", **more: Any) -> Server:
    command, *arguments = launcher.words("mcp")
    env = {"env": dict(launcher.env)} if launcher.env else {}
    return Server(table, {"command": command, "args": arguments, **env, **more})


def grouped_hooks(client: str, handler: Json, matchers: dict[str, str | None]) -> list[Part]:
    """Return a hook for each event, in the layout that Claude Code introduced."""
    return [
        Hook(client, event, {"type": "command", **handler}, {"matcher": matcher} if matcher else {})
        for event, matcher in matchers.items()
    ]
