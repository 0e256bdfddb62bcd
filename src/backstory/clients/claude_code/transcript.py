"""Claude Code's transcripts: a JSON Lines file for each session and each of its subagents."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from backstory.clients.base import Json, Machine, Reader
from backstory.clients.calls import Result, call_turns, command_turn, todo_turn, tool_kind
from backstory.clients.claude_code.hooks import config_folder
from backstory.clients.claude_code.tasks import call_in, tasks_after
from backstory.clients.edits import written
from backstory.clients.lines import first_records
from backstory.clients.log import WAITING_CALLS, Log, oldest_first
from backstory.clients.records import UnknownRecordError, digest, mapping, moment, required, string, texts
from backstory.clients.speech import Origin, asks_for_a_summary, inside, without_wrappers
from backstory.model.history import ASSISTANT, SUBAGENT, USER, Form, SessionSource, Turn

_BOOKKEEPING = frozenset(
    [
        "progress",
        "file-history-snapshot",
        "queue-operation",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "system",
        "tag",
        "agent-name",
        "agent-color",
        "agent-setting",
        "worktree-state",
        "attribution-snapshot",
        "content-replacement",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "call-started",
        "cost-state",
        "tools-used",
    ]
)
_NOT_TYPED = (
    "<local-command-",
    "[Request interrupted",
    "Caveat: The messages below",
    "<teammate-message",
    "<bash-notification",
    "<agent-notification",
    "Stop hook feedback:",
)
_HOUSEKEEPING_AGENTS = ("acompact", "aprompt_suggestion")
_HOUSEKEEPING_PROMPTS = ("[SUGGESTION MODE", "Context: This summary will be shown in a list")
_PLAN_OPENING = "Implement the following plan:"
_PLAN_CLOSING = "If you need specific details from before exiting plan mode"
_REFUSAL = "The user doesn't want to"
_REFUSAL_WORDS = re.compile(r"(?:the user said|reason for the rejection):\s*(.*)", re.DOTALL)
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})\n?")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FILE_STEM = re.compile(r"[\w. -]+")
_SUMMARIES = 50


class Transcript(Log):
    def session(self) -> SessionSource | None:
        if not (first := self.held.get("first")):
            return None
        source_id = string(first.get("sessionId")) or self.path.stem
        folder = string(first.get("cwd"))
        if self.path.name.startswith("agent-"):
            return SessionSource("claude-code", source_id, self._parent_folder(source_id) or folder)
        title = self.held.get("custom-title") or self.held.get("ai-title") or self.held.get("summary")
        return SessionSource(
            "claude-code",
            # A resumed session opens with copies that still name the session they came from.
            self.path.stem if _UUID.fullmatch(self.path.stem) else source_id,
            folder,
            title=string(title.get("customTitle") or title.get("aiTitle") or title.get("summary")),
            interactive=_interactive(first),
            time=moment(first.get("timestamp")),
        )

    def _parent_folder(self, session: str) -> str | None:
        """A subagent may work elsewhere, which must not move its session."""
        if not _FILE_STEM.fullmatch(session):
            return None
        projects = [folder.parent for folder in self.path.parents if folder.name == session]
        records = first_records((projects[0] if projects else self.path.parent) / f"{session}.jsonl")
        return next((folder for record in records if (folder := string(record.get("cwd")))), None)

    def turns(self, record: Json) -> Iterable[Turn]:
        kind = record["type"]
        if kind in ("user", "assistant"):
            return self._message(record)
        if kind == "attachment":
            return self._queued(record)
        if kind in ("ai-title", "custom-title"):
            self.held.keep(kind, record)
        elif kind == "summary":
            # Most describe other sessions; one is ours only if its last message turns up here.
            if len(self.held.named("leaf:")) < _SUMMARIES:
                self.held.keep(f"leaf:{required(record['leafUuid'])}", record)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecordError
        return ()

    def _message(self, record: Json) -> Iterator[Turn]:
        content = record["message"]["content"]
        uuid = required(record["uuid"])
        if "first" not in self.held:
            self.held.keep("first", record)
            if str(record.get("agentId")).startswith(_HOUSEKEEPING_AGENTS):
                self.state["machine_made"] = True
        if f"leaf:{uuid}" in self.held:
            self.held.copy(f"leaf:{uuid}", to="summary")
        text = "\n\n".join(texts(content))
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use":
                self.held.keep(f"call:{required(block['id'])}", record)
            elif block["type"] == "tool_result":
                yield from self._result(record, block)
        if len(self.held.offsets) > WAITING_CALLS:
            yield from self._unanswered(self.held.named("call:")[:-WAITING_CALLS])
        if not text or record.get("isMeta"):
            return
        origin = _origin(record)
        if record["type"] == "user":
            yield from self._user(record, origin, without_wrappers(text))
        elif origin.model == "<synthetic>" or record.get("isApiErrorMessage"):
            return
        elif origin.thread:
            yield from _of_subagent(origin, origin.thread, "reply", text)
        else:
            yield from origin.said("reply", text)

    def _queued(self, record: Json) -> Iterable[Turn]:
        attachment = record["attachment"]
        if attachment["type"] != "queued_command" or attachment.get("isMeta"):
            return ()
        if "first" not in self.held:
            self.held.keep("first", record)
        text = without_wrappers("\n\n".join(texts(attachment["prompt"])))
        if attachment.get("commandMode", "prompt") == "prompt" or text.startswith("<task-notification>"):
            return self._user(record, _origin(record), text)
        return ()

    def _user(self, record: Json, origin: Origin, text: str) -> Iterator[Turn]:
        if text.startswith(("<bash-stdout>", "<bash-stderr>")):
            yield from self._shell_line(f"{inside('bash-stdout', text)}\n{inside('bash-stderr', text)}")
        elif text.startswith("<bash-input>"):
            yield from self._shell_line("")
            self.held.keep("shell", record)
        elif text.startswith("<task-notification>"):
            if agent := inside("task-id", text.partition("<result>")[0]):
                yield from _of_subagent(origin, agent, "reply", inside("result", text))
        elif record.get("isCompactSummary") or text.startswith("This session is being continued from a prev"):
            yield origin.turn("compaction", text)
        elif text.startswith(("<command-name>", "<command-message>")):
            if (arguments := inside("command-args", text)) and not origin.thread:
                yield origin.turn("prompt", f"{inside('command-name', text)} {arguments}", speaker=USER)
        elif text and not text.startswith(_NOT_TYPED):
            yield from self._prompt(record, origin, text)

    def _prompt(self, record: Json, origin: Origin, text: str) -> Iterator[Turn]:
        if not self.state.get("prompted"):
            self.state["prompted"] = True
            warms_up = text == "Warmup" and self.path.name.startswith("agent-")
            summarises = _interactive(record) is False and not origin.thread and asks_for_a_summary(text)
            if warms_up or summarises or text.startswith(_HOUSEKEEPING_PROMPTS):
                self.state["machine_made"] = True
        if origin.thread:
            yield from _of_subagent(origin, origin.thread, "delegation", text)
            return
        if mapping(record.get("origin")).get("kind", "human") != "human":
            return
        if record["type"] == "user":
            yield from self._shell_line("")
            yield from self._unanswered(self.held.named("call:"))
        if text.startswith(_PLAN_OPENING):
            yield from origin.said("plan", text.removeprefix(_PLAN_OPENING).partition(_PLAN_CLOSING)[0])
        else:
            yield origin.turn("prompt", text, speaker=USER)

    def _shell_line(self, output: str) -> Iterator[Turn]:
        if record := self.held.take("shell"):
            command = inside("bash-input", "\n".join(texts(record["message"]["content"])))
            yield command_turn(_origin(record), command, Result(output), speaker=USER)

    def _unanswered(self, call_ids: list[str]) -> Iterator[Turn]:
        for call_id in call_ids:
            record = self.held.take(f"call:{call_id}")
            call = call_in(record, call_id)
            if tool_kind(call["name"]) in ("command", "plan", "delegation"):
                yield from call_turns(_origin(record, call), call["name"], mapping(call["input"]), Result())

    def _result(self, record: Json, block: Json) -> Iterator[Turn]:
        key = f"call:{block['tool_use_id']}"
        if asked := self.held.get(key):
            try:
                call = call_in(asked, block["tool_use_id"])
                yield from self._answered(_origin(asked, call), call, block, record.get("toolUseResult"))
            finally:
                self.held.drop(key)

    def _answered(self, origin: Origin, call: Json, block: Json, details: object) -> Iterator[Turn]:
        name, arguments = required(call["name"]), mapping(call["input"])
        details = details if isinstance(details, dict) else {}
        parts = texts(block.get("content"))
        output, failed = "\n".join(parts), bool(block.get("is_error"))
        if failed and output.startswith(_REFUSAL):
            if name == "ExitPlanMode":
                yield from call_turns(origin, name, arguments, Result())
            if words := _REFUSAL_WORDS.search(output):
                yield from origin.said("prompt", words[1], speaker=USER, part=":refusal")
        elif failed:
            code = _EXIT_CODE.match(output)
            output = output[code.end() :] if code else inside("tool_use_error", output) or output
            # A call that was called off because another one failed never ran.
            if not output.startswith(("Sibling tool call errored", "Cancelled: parallel tool call")):
                yield from call_turns(origin, name, arguments, Result(output, int(code[1]) if code else 1))
        elif name == "AskUserQuestion":
            answers = mapping(details.get("answers"))
            yield from origin.said("reply", "\n".join(answers))
            yield from origin.said(
                "prompt", "\n".join(map(str, answers.values())), speaker=USER, part=":answer"
            )
        elif name in ("TaskCreate", "TaskUpdate"):
            if todos := tasks_after(call, output, self.state.setdefault("tasks", []), self.held):
                yield todo_turn(origin, todos)
        elif name in ("Task", "Agent") and (agent := string(details.get("agentId"))):
            yield from _of_subagent(origin, agent, "delegation", required(arguments["prompt"]))
            yield from _of_subagent(origin, agent, "reply", "\n\n".join(texts(details.get("content"))))
        elif name == "TaskOutput" and (task := mapping(details.get("task"))).get("status") == "completed":
            yield from _of_subagent(
                origin, required(task["task_id"]), "reply", string(task.get("result")) or ""
            )
        else:
            if name == "ExitPlanMode" and details.get("plan"):
                arguments = details  # the person may have edited it
            unfinished = details.get("backgroundTaskId") or details.get("interrupted")
            result = Result() if unfinished else Result(output, 0, _hunks(details))
            yield from call_turns(origin, name, arguments, result)


def _hunks(details: Json) -> dict[str, str]:
    """What was applied, which the person may have changed from what was asked."""
    path, patch = string(details.get("filePath")) or "", details.get("structuredPatch")
    if details.get("type") == "create" and (content := string(details.get("content"))):
        return {path: written(content)}
    lines: list[str] = []
    try:
        for hunk in patch or ():
            lines += ["@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk), *hunk["lines"]]
        return {path: "\n".join(lines)} if lines else {}
    except (KeyError, TypeError):  # the call itself still tells what changed
        return {}


def _origin(record: Json, call: Json | None = None) -> Origin:
    uuid = required(record["uuid"])
    thread = (string(record.get("agentId")) or "sidechain") if record.get("isSidechain") else None
    return Origin(
        call["id"] if call else uuid,
        moment(record.get("timestamp")),
        f"{uuid}:{call['id']}" if call else uuid,
        SUBAGENT if thread else ASSISTANT,
        thread,
        string(record.get("gitBranch")),
        string(mapping(record.get("message")).get("model")),
    )


def _of_subagent(origin: Origin, agent: str, form: Form, text: str) -> list[Turn]:
    """A subagent's task and report are in its own file and in its parent's, and get one id in both."""
    same = digest(agent, form, text.strip())
    copy_id = origin.copy_id if agent == "sidechain" else same
    speaker = SUBAGENT if form == "reply" else ASSISTANT
    model = origin.model if origin.thread == agent else None
    return Origin(same, origin.time, copy_id, speaker, agent, origin.branch, model).said(form, text)


def _interactive(record: Json) -> bool | None:
    entrypoint = string(record.get("entrypoint"))
    return not entrypoint.startswith("sdk") if entrypoint else None


def _find(machine: Machine) -> list[Path]:
    projects = config_folder(machine) / "projects"
    paths = oldest_first([*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")])
    return sorted(paths, key=lambda path: path.name.startswith("agent-"))


def _recognises(path: Path) -> bool:
    return any(
        "type" in record and (record.keys() >= {"sessionId", "uuid"} or "leafUuid" in record)
        for record in first_records(path)
    )


READER = Reader(2, _find, _recognises, Transcript.read)
