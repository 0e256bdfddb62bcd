"""Run the hooks and MCP servers that clients would run, on a throwaway store, so that no trace is left."""

import asyncio
import json
import os
import secrets
import site
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from backstory.clients.base import Hooks, Json, Machine
from backstory.clients.launcher import ANY_LAUNCHER, AS_MODULE, Launcher, home_in
from backstory.clients.wiring import HOOK_SECONDS, Client, Hook, Plugin, Server, value_at
from backstory.home import cache_folder
from backstory.local.configs import files, parts
from backstory.local.hooks import recent_failures
from backstory.local.resident import connect, stop_resident
from backstory.local.wiring_check import PLUGIN_PROGRAM
from backstory.model.checks import Check
from backstory.model.notes import Note
from backstory.model.scopes import Caller

SERVER_SECONDS = 30

_REINSTALL = "Reinstall Backstory, then run `backstory setup`."
# What would lead a hook to the person's own transcripts.
_REDIRECTIONS = ("_HOME", "_CONFIG_DIR", "_STATE_DIR", "_DB", "APPDATA")


@dataclass
class Wired:
    """What a client's files say that it runs."""

    hook_program: str | None = None
    server_program: str | None = None
    store: str | None = None
    """The folder that it names with --home."""


def read_wiring(machine: Machine, client: Client) -> Wired:
    wired = Wired()
    for file in client.files(machine, ANY_LAUNCHER):
        text = files.body(files.read(file.path))
        if isinstance(file, Plugin):
            wired.hook_program = file.program(text)
            if file.store:
                wired.server_program, wired.store = wired.hook_program, file.store(text)
            continue
        document = parts.content(file, text)
        for part in file.parts:
            for entry in (value_at(document, keys) for keys in part.find(document)):
                if isinstance(part, Hook):
                    wired.hook_program = part.program(entry)
                elif isinstance(part, Server):
                    wired.server_program = part.program(entry)
                    wired.store = home_in(entry.get("args") or entry["command"])
    if client.has_our_plugin(machine) and not (wired.hook_program or wired.server_program):
        # It names no data folder, so it uses the one that this environment gives.
        return Wired(PLUGIN_PROGRAM, PLUGIN_PROGRAM, Launcher.current().home)
    return wired


def probe(wiring: dict[str, Wired], hooks: dict[str, Hooks]) -> list[Check]:
    checks = []
    with _sandbox() as (home, word):
        serve = cache(lambda program: _try_server(_words(program, "mcp"), home))
        for name, wired in wiring.items():
            if wired.hook_program:
                checks.append(_try_hook(name, hooks[name], wired.hook_program, home, word))
            if wired.server_program:
                works, message = serve(wired.server_program)
                checks.append(
                    Check(name, "mcp run", "ok" if works else "broken", message, "" if works else _REINSTALL)
                )
    return checks


@contextmanager
def _sandbox() -> Iterator[tuple[Path, str]]:
    """Yield an empty home, whose store has one rule with a word that a working hook must repeat."""
    before = dict(os.environ)
    kept = {"PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": str(Path(cache_folder()).parent)}
    with tempfile.TemporaryDirectory(prefix="backstory-doctor-", ignore_cleanup_errors=True) as home:
        for name in before:
            # Ours may name the person's database, give the hook a role, or silence it.
            if name.startswith("BACKSTORY_") or name.endswith(_REDIRECTIONS):
                del os.environ[name]
        os.environ.update(kept, HOME=home, USERPROFILE=home, BACKSTORY_HOME=str(Path(home, "store")))
        try:
            word = f"probe{secrets.randbelow(10**6)}"
            with closing(connect(Caller(), start=True, models="none")) as store:
                store.call("remember", Note, text=f"This is {word}.", kind="rule")
            yield Path(home), word
        finally:
            try:
                stop_resident()
            finally:
                os.environ.clear()
                os.environ.update(before)


def _words(program: str, *arguments: str) -> list[str]:
    as_module = () if Path(program).stem.lower() == "backstory" else AS_MODULE
    return Launcher((program, *as_module), os.environ["BACKSTORY_HOME"]).words(*arguments)


def _first_event(name: str, hooks: Hooks, home: Path) -> Json:
    """Return the payload on which this client gets its brief."""
    wanted = "prompt" if hooks.briefs_at_first_prompt else "start"
    common = {"session_id": f"probe-{name}", "cwd": str(home), "source": "startup", "prompt": "Hello"}
    payloads = (
        {**common, "hook_event_name": event} for event in ("SessionStart", "sessionStart", "BeforeAgent")
    )
    return next(payload for payload in payloads if (call := hooks.parse(payload)) and call.moment == wanted)


def _try_hook(name: str, hooks: Hooks, program: str, home: Path, word: str) -> Check:
    began = time.monotonic()
    try:
        ran = subprocess.run(
            _words(program, "hook", name),
            input=json.dumps(_first_event(name, hooks, home)),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=HOOK_SECONDS,
            cwd=home,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Check(name, "hook run", "broken", f"The hook cannot be run: {error}", _REINSTALL)
    if ran.returncode == 0 and word in ran.stdout:
        message = f"The hook gave a brief in {(time.monotonic() - began) * 1000:.0f} ms."
        return Check(name, "hook run", "ok", message)
    logged = [failure.why for failure in recent_failures() if failure.client == name]
    why = next(iter(logged), None) or _last_line(ran.stderr) or f"Its exit status was {ran.returncode}."
    return Check(name, "hook run", "broken", f"The hook gave no brief. {why}", _REINSTALL)


def _try_server(words: list[str], home: Path) -> tuple[bool, str]:
    import mcp  # takes a second, and only a wired client needs it

    async def tools() -> list[str]:
        server = mcp.StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ), cwd=home)
        async with asyncio.timeout(SERVER_SECONDS), mcp.Client(mcp.stdio_client(server, log)) as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    with (home / "mcp.log").open("w+", encoding="utf-8", errors="replace") as log:
        try:
            names = asyncio.run(tools())
        except Exception as error:  # the SDK wraps what went wrong in groups of its own
            log.seek(0)
            return False, f"The MCP server does not answer: {_last_line(log.read()) or type(error).__name__}"
    if not names:
        return False, "The MCP server offers no tools."
    return True, f"The MCP server started and listed {len(names)} tools."


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]
