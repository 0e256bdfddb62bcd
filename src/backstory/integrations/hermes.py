"""Backstory as the memory provider of Hermes Agent.

`backstory setup` writes this file into Hermes's plugins, and `backstory setup --undo` removes it. Hermes pins
packages that Backstory cannot share, so it uses the standard library alone and runs `backstory` as a program.
"""

import json
import logging
import os
import subprocess
import threading
from functools import cache
from pathlib import Path
from typing import Any

try:
    from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]
    from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]
except ImportError as error:
    raise ImportError(
        f"This module runs inside Hermes Agent ({error}). "
        "Install `hermes-agent` in an environment of its own, then run `backstory setup`."
    ) from error

__all__ = ["BackstoryProvider", "register"]

_Json = dict[str, Any]

LAUNCH: _Json = {"hook": ["backstory", "hook", "hermes"], "mcp": ["backstory", "mcp"], "env": {}}

_HOOK_SECONDS = 10
_TOOL_SECONDS = 60
_PREFIX = "backstory_"
_ON_THIS_MACHINE = ("cli", "tui", "desktop", "acp", "cron")
_FAILURES = (OSError, ValueError, LookupError, subprocess.SubprocessError)

_log = logging.getLogger(__name__)


class BackstoryProvider(MemoryProvider):  # type: ignore[misc]
    """Gives Hermes the brief, recall for each prompt and Backstory's tools, and has each turn captured.

    In a chat through Hermes's gateway it only captures, unless that is a direct chat with a sender whom the
    variable `BACKSTORY_OWNER` names, as in `telegram:1234,discord:5678`.
    """

    name = "backstory"

    def __init__(self) -> None:
        self._session = self._database = ""
        # Hermes asks for the tools once before it says who is speaking, and again after.
        self._is_owner = True
        self._cause, self._brief = "startup", ""

    def is_available(self) -> bool:
        """Always: a program that is gone is logged at each use, and `backstory doctor` names it."""
        return True

    def initialize(self, session_id: str, **kwargs: Any) -> None:
        """Note the session, and whether its speaker may see the memory."""
        self._is_owner = _is_owner(kwargs)
        self._session, self._database = session_id, str(Path(kwargs["hermes_home"], "state.db").absolute())

    def system_prompt_block(self) -> str:
        """Return the brief, which stays the same until a compaction or another session."""
        if self._is_owner and not self._brief:
            self._brief = self._hook("SessionStart", source=self._cause)
        return self._brief

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        """Return what the prompt touches on, if anything is good enough to say unasked."""
        return self._hook("UserPromptSubmit", prompt=query) if self._is_owner else ""

    def sync_turn(self, user_content: str, assistant_content: str, **kwargs: Any) -> None:
        """Have the turn read from Hermes's database. Hermes calls this off its main thread."""
        self._hook("Stop")

    def on_pre_compress(self, messages: list[_Json]) -> str:
        """Capture what is about to be summarised, so that the next brief can bring it back."""
        self._hook("Stop")
        self._cause, self._brief = "compact", ""
        return ""

    def on_session_switch(self, new_session_id: str, *, reset: bool = False, **kwargs: Any) -> None:
        """Follow `/new`, `/resume`, `/branch` and compactions."""
        self._session = new_session_id
        if kwargs.get("reason") != "compression":
            self._cause, self._brief = "clear" if reset else "resume", ""

    def get_tool_schemas(self) -> list[_Json]:
        """Return the tools of `backstory mcp`, each named `backstory_...`."""
        try:
            return _tools() if self._is_owner else []
        except _FAILURES as error:
            _log.warning("Backstory's tools are missing (%r). Run `backstory doctor`.", error)
            return []

    def handle_tool_call(self, tool_name: str, args: _Json, **kwargs: Any) -> str:
        """Return JSON with the tool's text as `result`, or as `error`."""
        if not self._is_owner:
            return json.dumps({"error": "This memory is its owner's alone."})
        call = {"name": tool_name.removeprefix(_PREFIX), "arguments": args}
        try:
            result = _ask_server("tools/call", call | {"_meta": {"hermesSession": self._session}})
        except _FAILURES as error:
            return json.dumps({"error": f"Backstory did not answer ({error}). Run `backstory doctor`."})
        text = "\n".join(block.get("text", "") for block in result["content"])
        return json.dumps({"error" if result.get("isError") else "result": text}, ensure_ascii=False)

    def _hook(self, event: str, **more: str) -> str:
        try:
            payload = {"hook_event_name": event, "session_id": self._session, "cwd": str(resolve_agent_cwd())}
            given = json.dumps(payload | {"transcript_path": self._database} | more)
            printed = subprocess.check_output(
                LAUNCH["hook"], input=given, timeout=_HOOK_SECONDS, **_process_options()
            )
            return str(json.loads(printed)["hookSpecificOutput"]["additionalContext"]) if printed else ""
        except _FAILURES as error:
            _log.warning("Backstory's hook failed (%r). Run `backstory doctor`.", error)
            return ""


def register(ctx: Any) -> None:
    """Hermes calls this when `memory.provider` is `backstory`."""
    ctx.register_memory_provider(BackstoryProvider())


def _is_owner(origin: _Json) -> bool:
    platform = origin.get("platform", "cli")
    if not origin.get("user_id"):
        return platform in _ON_THIS_MACHINE
    owners = [owner.strip() for owner in os.environ.get("BACKSTORY_OWNER", "").split(",")]
    # What the owner is told in a group, everyone there reads.
    return origin.get("chat_type") == "dm" and f"{platform}:{origin['user_id']}" in owners


def _process_options() -> _Json:
    return {
        "env": os.environ | LAUNCH["env"],
        "encoding": "utf-8",
        "stderr": subprocess.DEVNULL,
        "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0),
    }


@cache
def _tools() -> list[_Json]:
    return [
        {
            "name": _PREFIX + tool["name"],
            "description": tool["description"],
            "parameters": tool["inputSchema"],
        }
        for tool in _ask_server("tools/list", {})["tools"]
        if tool["name"] != "save_exchange"  # every turn is captured already
    ]


def _ask_server(method: str, params: _Json) -> Any:
    """A server for each request, because a gateway keeps many agents and does not close them all."""
    client = {"name": "hermes", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    pipes: _Json = _process_options() | {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(LAUNCH["mcp"], cwd=resolve_agent_cwd(), **pipes) as server:
        deadline = threading.Timer(_TOOL_SECONDS, server.kill)
        deadline.daemon = True
        deadline.start()
        try:
            _exchange(server, {"id": 1, "method": "initialize", "params": greeting})
            _exchange(server, {"method": "notifications/initialized"})
            return _exchange(server, {"id": 2, "method": method, "params": params})
        finally:
            deadline.cancel()
            server.kill()


def _exchange(server: Any, request: _Json) -> Any:
    print(json.dumps({"jsonrpc": "2.0"} | request), file=server.stdin, flush=True)
    if "id" not in request:
        return None
    for message in map(json.loads, server.stdout):
        if message.get("id") == request["id"]:
            if "error" in message:
                raise ValueError(message["error"]["message"])
            return message["result"]
    raise ConnectionError("its MCP server ended")
