"""One of Hermes's messages as turns."""

import json
import re
from contextlib import suppress

from backstory.clients.base import Json
from backstory.clients.calls import Result, call_turns
from backstory.clients.records import UnknownRecordError, decode, integer, mapping, required, string, texts
from backstory.clients.speech import Origin
from backstory.model.history import Turn

SUMMARY_MARKS = ("[CONTEXT COMPACTION — REFERENCE ONLY]", "[CONTEXT SUMMARY]:")

_BLOCKS = "\0json:"
_SUMMARY_END = "--- END OF CONTEXT SUMMARY"
_BEFORE_SUMMARY = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_NOT_TYPED = ("[System: ", "[SYSTEM: ", "[IMPORTANT: Background process ", "[Your active task list was ")
_SKILL = "[IMPORTANT: The user has invoked the "
_ASKED_OF_SKILL = re.compile(
    r"(?:alongside the skill invocation|\nUser instruction): (.*?)(?:\n\n\[(?:Runtime note|Loaded as)|\Z)",
    re.DOTALL,
)
_TOOLS = {"terminal": "shell", "todo": "todowrite", "delegate_task": "task"}
_NOISE = (
    "search_files",
    "session_search",
    "skills_list",
    "skill_view",
    "process",
    "tool_search",
    "tool_describe",
)


def spoken(origin: Origin, role: str, content: str | None, asker: str | None) -> list[Turn]:
    """`asker` is who speaks as the user, if not the person."""
    if role in ("system", "session_meta"):
        return []
    if role not in ("user", "assistant"):
        raise UnknownRecordError
    text = _text(content)
    # What stands ahead of a summary in its message is a copy.
    if (summary := text.rpartition(_BEFORE_SUMMARY)[2].lstrip()).startswith(SUMMARY_MARKS):
        body = summary.partition(":" if summary.startswith(SUMMARY_MARKS[1]) else "\n")[2]
        return origin.said("compaction", body.partition(_SUMMARY_END)[0])
    if role == "assistant":
        return origin.said("reply", text)
    if text.startswith(_SKILL):
        text = "".join(_ASKED_OF_SKILL.findall(text)[-1:])
    return [] if text.startswith(_NOT_TYPED) else origin.asked(text, asker)


def call(origin: Origin, function: Json, content: str | None, asker: str | None) -> list[Turn]:
    name, arguments, text = required(function["name"]), mapping(function.get("arguments")), _text(content)
    if name == "tool_call":  # stands in for tools that are not loaded
        name, arguments = required(arguments["name"]), mapping(arguments.get("arguments"))
    if name in _NOISE:
        return []
    report = _report(text)
    error = string(report.get("error"))
    if name == "clarify":
        return origin.asked(string(report.get("user_response")) or "", asker)
    if name == "terminal":
        output = "\n".join(filter(None, [string(report.get("output")), error])) if report else text
        result = Result(output, integer(report.get("exit_code")))
    else:
        result = Result(error, 1) if error else Result(text, 0)
    if name == "todo" and not error:
        arguments = report  # the call may hold only what changed
    elif name == "delegate_task":
        goals = (string(mapping(task).get("goal")) for task in arguments.get("tasks") or [arguments])
        arguments = {"prompt": "\n".join(filter(None, goals))}
    return call_turns(origin, _TOOLS.get(name, name), arguments, result)


def _text(content: str | None) -> str:
    blocks = decode(content.removeprefix(_BLOCKS)) if content and content.startswith(_BLOCKS) else content
    return "\n\n".join(texts(blocks["content"] if isinstance(blocks, dict) else blocks))


def _report(text: str) -> Json:
    """Hermes may add hints behind a tool's JSON."""
    with suppress(ValueError, RecursionError):
        return mapping(json.JSONDecoder().raw_decode(text)[0])
    return {}
