"""One entry of an OpenClaw transcript as turns. Its files and its database hold the same entries."""

import re
from collections.abc import Callable

from backstory.clients.base import Json
from backstory.clients.calls import Result, call_turns
from backstory.clients.records import (
    UnknownRecordError,
    digest,
    integer,
    mapping,
    moment,
    required,
    string,
    texts,
)
from backstory.clients.speech import Origin
from backstory.model.history import Turn

_BOOKKEEPING = (
    "session",
    "session_info",
    "model_change",
    "thinking_level_change",
    "custom",
    "custom_message",
    "label",
    "leaf",
    "reset",
    "branch_summary",
)
_TOOLS = {"exec": "shell", "sessions_spawn": "task"}
_NOISE = (
    "process",
    "tool_search",
    "tool_describe",
    "memory_search",
    "memory_get",
    "sessions_history",
    "sessions_yield",
    "session_status",
)
_SILENCE = ("NO_REPLY", "HEARTBEAT_OK")
_NOT_TYPED = (
    "[OpenClaw ",
    "Read HEARTBEAT.md",
    "A new session was started via",
    "Pre-compaction memory flush",
)
_TIME = re.compile(r"\A\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,30}\] *")
# What older versions put ahead of a chat's message.
_ENVELOPE = re.compile(
    r"\A(?:[^\n]{1,80}(?:\(untrusted[^)\n]{0,40}\):|⟦openclaw:ctx⟧)\r?\n```json\r?\n.*?\n```\s*)+", re.DOTALL
)
_FROM_OUTSIDE = re.compile(
    r"\A\[[A-Z]\w+ [^\]\n]{0,200}\d{4}-\d\d-\d\d[^\]\n]{0,40}\]|\A\[cron:|<<<EXTERNAL_UNTRUSTED"
)
_EXIT = re.compile(r"\s{0,4}\(?Command exited with code (\d{1,3})\)?\Z")


def calls_in(entry: Json) -> dict[str, Json]:
    content = mapping(entry.get("message")).get("content")
    blocks = map(mapping, content if isinstance(content, list) else ())
    return {required(block["id"]): block for block in blocks if block.get("type") == "toolCall"}


def entry_turns(entry: Json, take_call: Callable[[str], Json | None]) -> list[Turn]:
    """`take_call` gives the earlier call that has an id."""
    if entry["type"] in _BOOKKEEPING:
        return []
    if entry["type"] not in ("message", "compaction"):
        raise UnknownRecordError
    message, time = mapping(entry.get("message")), entry.get("timestamp")
    # A fork copies entries with their ids, which older versions made only eight digits long.
    name = string(entry.get("id")) or digest(entry)
    origin = Origin(name, moment(time), digest(name, time), model=string(message.get("model")))
    if entry["type"] == "compaction":
        return origin.said("compaction", required(entry["summary"]))
    role, text = message["role"], "\n\n".join(texts(message.get("content")))
    if role == "user":
        return _asked(origin, message, text)
    if role == "assistant":
        is_echo = message.get("model") == "delivery-mirror"
        text = text.removeprefix("[[reply_to_current]]").strip()
        return [] if is_echo or text in _SILENCE else origin.said("reply", text)
    if role == "toolResult" and (call := take_call(required(message["toolCallId"]))):
        return _call(origin, call, message, text)
    return []


def _asked(origin: Origin, message: Json, text: str) -> list[Turn]:
    stamped = _TIME.sub("", text)
    text = _TIME.sub("", _ENVELOPE.sub("", stamped))
    marks, kind = mapping(message.get("__openclaw")), mapping(message.get("provenance")).get("kind")
    if kind == "internal_system" or text.startswith(_NOT_TYPED):
        return []
    if kind == "inter_session":
        return origin.asked(text, origin.agent)
    is_local = text == stamped and not (marks.get("senderId") or _FROM_OUTSIDE.search(text))
    if marks.get("senderIsOwner", is_local):
        return origin.asked(text, None)
    return origin.asked(text, f"chat:{string(marks.get('senderId')) or 'unknown'}")


def _call(origin: Origin, call: Json, message: Json, output: str) -> list[Turn]:
    name, arguments = required(call["name"]), mapping(call.get("arguments"))
    if name == "tool_call":  # stands in for tools that are not loaded
        name, arguments = required(arguments["id"]).rpartition(":")[2], mapping(arguments.get("args"))
    if name in _NOISE:
        return []
    details, failed = mapping(message.get("details")), message.get("isError") is True
    result = Result(string(details.get("error")) or output, int(failed))
    if name == "exec":
        code = int(ending[1]) if (ending := _EXIT.search(output)) else integer(details.get("exitCode"))
        result = Result(_EXIT.sub("", output), 1 if code is None and failed else code)
    elif name == "sessions_spawn":
        arguments = {"prompt": arguments.get("task")}
    elif name == "edit":
        edits = map(mapping, arguments.get("edits") or [arguments])
        swaps = [{"old_string": edit.get("oldText"), "new_string": edit.get("newText")} for edit in edits]
        arguments = arguments | {"edits": swaps}
    return call_turns(origin, _TOOLS.get(name, name), arguments, result)
