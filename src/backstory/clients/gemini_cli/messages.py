"""The turns in one Gemini CLI message, which its two file formats shape alike."""

import re
from collections.abc import Iterator

from backstory.clients.base import Json
from backstory.clients.calls import Result, call_turns, command_turn, tool_kind
from backstory.clients.edits import indexed_hunks
from backstory.clients.records import UnknownRecordError, mapping, moment, required, string, texts
from backstory.clients.speech import Origin, inside, without_wrappers
from backstory.model.history import ASSISTANT, SUBAGENT, USER, Turn

_FINISHED = ("success", "error", "cancelled")
_NOT_TYPED = ("System: Please continue", "This is the Gemini CLI. We are setting up the context")
_SHELL_LINE = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\s+This produced the following result:\n```\n",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})$", re.MULTILINE)
_SHELL_NOTES = re.compile(
    r"^(?:(?:Exit Code|Signal|Background PIDs|Process Group PGID|Directory): .*|Error: \(none\))$"
    r"|^Output: (?:\(empty\))?",
    re.MULTILINE,
)


def origin_of(message: Json, *, subagent: bool) -> Origin:
    message_id = required(message["id"])
    agent = SUBAGENT if subagent else ASSISTANT
    return Origin(
        message_id, moment(message.get("timestamp")), agent=agent, model=string(message.get("model"))
    )


def is_running(message: object) -> bool:
    calls = mapping(message).get("toolCalls")
    return isinstance(calls, list) and any(mapping(call).get("status") not in _FINISHED for call in calls)


def spoken_turns(message: Json, *, subagent: bool) -> list[Turn]:
    kind = message["type"]
    if kind in ("info", "error", "warning"):
        return []
    if kind not in ("user", "gemini"):
        raise UnknownRecordError
    origin = origin_of(message, subagent=subagent)
    if kind == "gemini":
        return origin.said("reply", "".join(texts(message.get("content"))))
    text = without_wrappers("".join(texts(message.get("displayContent") or message["content"])))
    text = text.partition("--- Content from referenced files ---")[0]
    if text.startswith(_NOT_TYPED):
        return []
    if shell := _SHELL_LINE.match(text):
        return [command_turn(origin, shell[1], Result(text[shell.end() :].removesuffix("```")), speaker=USER)]
    if text.startswith("<state_snapshot>"):
        return origin.said("compaction", text)
    return (
        origin.said("delegation", text, speaker=ASSISTANT)
        if subagent
        else origin.said("prompt", text, speaker=USER)
    )


def finished_calls(message: Json, *, subagent: bool) -> Iterator[Turn]:
    for call in message.get("toolCalls") or ():
        if call["status"] in ("success", "error"):
            origin = origin_of(message, subagent=subagent)
            origin.source_id = required(call["id"])
            name, result = required(call["name"]), _result(call)
            if name == "ask_user":
                answers = mapping(mapping(result.output).get("answers"))
                yield from origin.said("prompt", "\n".join(map(str, answers.values())), speaker=USER)
            # Before MCP tools had a prefix, only the display name told whose they were.
            elif "(backstory MCP Server)" not in str(call.get("displayName")):
                yield from call_turns(origin, name, mapping(call.get("args")), result)


def _result(call: Json) -> Result:
    responses = [
        mapping(mapping(part.get("functionResponse")).get("response")) for part in call.get("result") or ()
    ]
    output = "\n".join(
        string(response.get("error") or response.get("output")) or "" for response in responses
    )
    output = without_wrappers(output)
    output = inside("untrusted_context", output) or output
    code = int(call["status"] == "error")
    if tool_kind(call["name"]) != "command":
        return Result(output, code, indexed_hunks(mapping(call.get("resultDisplay")).get("fileDiff")))
    # The status is "success" whatever the command's exit code.
    codes = _EXIT_CODE.findall(output)
    return Result(_SHELL_NOTES.sub("", output), int(codes[-1]) if codes else code)
