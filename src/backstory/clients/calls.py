"""A tool call and its result as one turn. Clients name the same few tools in different ways."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from backstory.clients.base import Json
from backstory.clients.edits import asked_hunks, patched_hunks
from backstory.clients.records import mapping, required, string
from backstory.clients.speech import Origin, without_wrappers
from backstory.clients.tool_output import shortened, telling_part
from backstory.model.diffs import kept_diff
from backstory.model.history import Form, Todo, TodoStatus, Turn

COMMAND_LIMIT = 4000
_ARGUMENTS_LIMIT = 300

_TOOLS = {
    "command": "bash powershell shell localshell shellcommand execcommand runshellcommand runterminalcmd"
    " runterminalcommand",
    "edit": "edit multiedit write notebookedit applypatch patch replace writefile editfile searchreplace"
    " strreplace delete deletefile",
    "read": "read readfile readmanyfiles notebookread viewimage",
    "todo": "todowrite writetodos updateplan",
    "plan": "exitplanmode createplan submitplan",
    "delegation": "task agent spawnagent sendinput sendmessage invokeagent",
    "noise": "grep glob ls list listdir listdirectory grepsearch globfilesearch filesearch searchfilecontent"
    " codebasesearch semanticsearch ripgreprawsearch readlints lsp toolsearch todoread tasklist taskget"
    " taskoutput taskstop bashoutput killshell killbash enterplanmode writestdin wait waitagent closeagent",
}
_KINDS = {name: kind for kind, names in _TOOLS.items() for name in names.split()}
_PATH_KEYS = [
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "target_file",
    "targetFile",
    "path",
    "relativeWorkspacePath",
]
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_OWN_TOOL = re.compile(r"(?:mcp[_-]+)?(?:plugin_[\w-]{1,60}?_|user-)?backstory(?:[_./:-]|$)", re.IGNORECASE)
_OWN_COMMAND = re.compile(
    r"(?:^|[;&|(`])[ \t]*(?:(?:\w+=\S{0,2000}+|sudo|env|time|exec|do|then|timeout \S+|uvx"
    r"|(?:uv|pipx|poetry) run|\S{0,300}python[\d.]* -m)[ \t]+){0,6}"
    r"(?:[\"'][^\"'\n]{0,300}[/\\]|[^\s;&|(`]{0,300}[/\\])?"
    r"backstory(?:\.exe)?[\"']?(?:\s|$)",
    re.MULTILINE,
)
_STATUSES: dict[str, TodoStatus] = {
    "in_progress": "in_progress",
    "completed": "completed",
    "done": "completed",
    "cancelled": "cancelled",
    "canceled": "cancelled",
    "deleted": "cancelled",
}


@dataclass(frozen=True, slots=True)
class Result:
    output: str = ""
    exit_code: int | None = None
    hunks: Mapping[str, str] | None = None
    """By path, where the client reports what an edit changed."""


def tool_kind(name: str) -> str:
    if _OWN_TOOL.match(name):
        return "noise"
    return _KINDS.get(name.lower().removesuffix("_v2").replace("_", ""), "other")


def todo_status(value: object) -> TodoStatus:
    return _STATUSES.get(str(value).lower().replace("-", "_"), "pending")


def todo_turn(origin: Origin, todos: list[Todo]) -> Turn:
    return origin.turn("todo", "\n".join(todo.text for todo in todos), todos=tuple(todos))


def command_turn(
    origin: Origin,
    command: object,
    result: Result,
    *,
    speaker: str | None = None,
    files: tuple[str, ...] = (),
) -> Turn:
    line = _command_line(command)
    recalls = "backstory" in line and _OWN_COMMAND.search(line)
    output = "" if recalls else telling_part(result.output, failed=bool(result.exit_code))
    text = shortened(without_wrappers(line), COMMAND_LIMIT)
    return origin.turn(
        "command", text, speaker=speaker, files=files, output=output, exit_code=result.exit_code
    )


def call_turns(origin: Origin, name: str, arguments: Json, result: Result) -> list[Turn]:
    kind = tool_kind(name)
    server = arguments.get("server") or arguments.get("serverName")  # Cursor calls all MCP tools through one
    if kind == "noise" or (isinstance(server, str) and _OWN_TOOL.match(server)):
        return []
    if kind == "command" and (command := arguments.get("command") or arguments.get("cmd")):
        if not is_patch(name, arguments):
            return [command_turn(origin, command, result)]
        kind, arguments = "edit", {"patch": command[-1] if isinstance(command, list) else command}
    if kind == "plan":
        return origin.said("plan", string(arguments.get("plan")) or "")
    files = _files(arguments) if kind in ("edit", "read") else ()
    if not result.exit_code:
        if files:
            form: Form = "edit" if kind == "edit" else "read"
            # Without a result, nothing says that the edit was applied.
            diff = _diff(arguments, files, result) if kind == "edit" and result.exit_code == 0 else ""
            return [origin.turn(form, "\n".join(files), files=files, exit_code=result.exit_code, diff=diff)]
        if kind == "todo":
            return [todo_turn(origin, _todos(arguments))]
        if kind == "delegation":
            return origin.said(
                "delegation", string(arguments.get("prompt") or arguments.get("message")) or ""
            )
    subject = " ".join(files or (value for value in arguments.values() if isinstance(value, str)))
    text = f"{name} {shortened(without_wrappers(subject), _ARGUMENTS_LIMIT)}".strip()
    output = telling_part(result.output, failed=bool(result.exit_code))
    return [origin.turn("tool", text, output=output, exit_code=result.exit_code)]


def is_patch(name: str, arguments: Json) -> bool:
    """`apply_patch` is a tool, and also a command for the shell."""
    command = tool_kind(name) == "command" and (arguments.get("command") or arguments.get("cmd"))
    return _command_line(command or name).startswith("apply_patch")


def _command_line(command: object) -> str:
    if not isinstance(command, list):
        return required(command)
    if len(command) >= 3 and command[-2] in ("-c", "-lc", "-Command"):
        return required(command[-1])
    return shlex.join(map(required, command))


def _files(arguments: Json) -> tuple[str, ...]:
    for key in _PATH_KEYS:
        if path := string(arguments.get(key)):
            return (path,)
    if isinstance(paths := arguments.get("paths"), list):
        return tuple(map(required, paths))
    return tuple(dict.fromkeys(path.strip() for path in _PATCHED.findall(_patch(arguments))))


def _patch(arguments: Json) -> str:
    return string(arguments.get("patch") or arguments.get("patchText") or arguments.get("input")) or ""


def _diff(arguments: Json, files: tuple[str, ...], result: Result) -> str:
    hunks = result.hunks or patched_hunks(_patch(arguments)) or {files[0]: asked_hunks(arguments)}
    if len(files) == len(hunks) == 1:  # a report may give only the file's name
        hunks = dict(zip(files, hunks.values(), strict=True))
    return kept_diff(hunks, files)


def _todos(arguments: Json) -> list[Todo]:
    items = map(mapping, arguments["todos"] if "todos" in arguments else arguments["plan"])
    return [
        Todo(without_wrappers(text), todo_status(item.get("status")))
        for item in items
        if (text := string(item.get("content") or item.get("step") or item.get("description")))
    ]
