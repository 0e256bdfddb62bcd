"""Codex's rollouts. Newer ones report finished items; older ones give events, calls and their outputs."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from backstory.clients.base import Json, Machine, Reader
from backstory.clients.calls import Result, call_turns, command_turn, is_patch, tool_kind
from backstory.clients.codex.hooks import config_folder
from backstory.clients.codex.results import (
    changed_hunks,
    patch_result,
    result_of,
    running_process,
    typed_part,
)
from backstory.clients.lines import first_records
from backstory.clients.log import WAITING_CALLS, Log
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
from backstory.clients.speech import Origin, asks_for_a_summary, inside
from backstory.model.history import ASSISTANT, SUBAGENT, USER, SessionSource, Turn

_BOOKKEEPING = frozenset({"world_state", "token_usage_record"})
_HOUSEKEEPING_AGENTS = ("compact", "memory_consolidation", {"other": "guardian"})
_NOT_TYPED = ("<environment_context>", "<turn_aborted>", "<subagent_notification>", "<user_action>")
_TITLES = 200_000
_UUID_7 = re.compile(r"(0[0-9a-f]{7})-([0-9a-f]{4})-7")


class Rollout(Log):
    def session(self) -> SessionSource | None:
        if not self.state.get("spoken"):
            return None
        meta = self._meta()
        spawn = mapping(mapping(self._subagent()).get("thread_spawn"))
        source_id = self._id()
        parent = string(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
        return SessionSource(
            "codex",
            source_id,
            string(meta.get("cwd") or self._context().get("cwd")),
            string(mapping(meta.get("git")).get("repository_url")),
            _title(self.path, source_id),
            not self._subagent() and meta.get("source") not in ("exec", "mcp") if meta else None,
            parent if self._subagent() else None,
            moment(meta.get("timestamp")),
        )

    def turns(self, record: Json) -> Iterable[Turn]:
        kind = record["type"]
        if kind == "event_msg":
            return self._event(record, record["payload"])
        if kind == "response_item":
            return self._response(record, record["payload"])
        if kind == "compacted":
            summary = string(record["payload"].get("message")) or ""
            origin = self._origin(record)
            return origin.said("compaction", summary) or [origin.turn("compaction", "")]
        if kind == "session_meta":
            if "meta" not in self.held:  # a fork repeats its parent's after its own
                self.held.keep("meta", record)
                self.state["machine_made"] = self._subagent() in _HOUSEKEEPING_AGENTS
        elif kind == "turn_context":
            self.held.keep("context", record)
            self._enter(record["payload"])
        elif kind not in _BOOKKEEPING:
            raise UnknownRecordError
        return ()

    def _meta(self) -> Json:
        return mapping(self.held.get("meta").get("payload"))

    def _context(self) -> Json:
        return mapping(self.held.get("context").get("payload"))

    def _id(self) -> str:
        return string(self._meta().get("id")) or self.path.stem[-36:]

    def _subagent(self) -> object:
        return mapping(self._meta().get("source")).get("subagent")

    def _enter(self, payload: Json) -> None:
        if (turn := string(payload.get("turn_id"))) and turn != self.state.get("turn"):
            self.state.update(turn=turn, count=0)

    def _origin(self, record: Json, call_id: str | None = None) -> Origin:
        """Messages have no ids and a fork gives them new times, so they go by their place in a turn."""
        turn, meta = self.state.get("turn", ""), self._meta()
        # Ids begin with their time, so a turn that a fork copied sorts before the fork itself.
        inherited = "forked_from_id" in meta and "" < turn < self._id()
        if call_id is None:
            self.state["count"] = self.state.get("count", 0) + 1
        source_id = call_id or f"{turn or 'start'}:{self.state['count']}"
        return Origin(
            source_id,
            # Under its new time, a copy of what was said in a pause would be captured.
            (_time_in(turn) if inherited else None) or moment(record.get("timestamp")),
            # Early versions number their turns from 1 in every session.
            digest(turn, source_id) if turn and len(turn) > 16 else None,
            SUBAGENT if self._subagent() and not inherited else ASSISTANT,
            branch=string(mapping(meta.get("git")).get("branch")),
            model=string(self._context().get("model")),
        )

    def _event(self, record: Json, event: Json) -> Iterator[Turn]:
        kind = event["type"]
        if kind in ("user_message", "agent_message"):
            yield from self._message(record, kind == "user_message", required(event["message"]), "event")
        elif kind == "item_completed":
            yield from self._item(record, event["item"])
        elif kind == "exec_command_end":
            if f"call:{event['call_id']}" in self.held or event.get("source") == "user_shell":
                yield from self._command(record, required(event["call_id"]), event)
        elif kind == "patch_apply_end":
            self.held.keep("patched", record)
        elif kind == "task_started":
            yield from self._unanswered(self.held.named("call:"))
            self._enter(event)

    def _item(self, record: Json, item: Json) -> Iterator[Turn]:
        kind = item["type"]
        if kind in ("UserMessage", "AgentMessage"):
            yield from self._message(record, kind == "UserMessage", "\n".join(texts(item["content"])), "item")
        elif kind == "Plan":
            yield from self._origin(record).said("plan", required(item["text"]))
        elif kind == "CommandExecution":
            yield from self._command(record, required(item["id"]), item)
        elif kind in ("FileChange", "McpToolCall"):
            self.held.drop(f"call:{item['id']}")
            origin = self._origin(record, required(item["id"]))
            code = int(item.get("status", "completed") != "completed")
            if kind == "FileChange":
                name, arguments = "apply_patch", {"paths": list(item["changes"])}
                output = string(item.get("stderr")) or ""
            else:
                name, arguments = f"mcp__{item['server']}__{item['tool']}", mapping(item.get("arguments"))
                content = mapping(item.get("result")).get("content") or mapping(item.get("error")).get(
                    "message"
                )
                output = "\n".join(texts(content))
            yield from call_turns(
                origin, name, arguments, Result(output, code, changed_hunks(item.get("changes")))
            )

    def _message(self, record: Json, from_user: bool, text: str, stream: str) -> list[Turn]:
        first = not self.state.get("spoken")
        self.state["spoken"] = True
        if self.state.setdefault(f"stream:{from_user}", stream) != stream:
            # A version may write a message both ways, and a resumed file may change from one to the other.
            self.state[f"stream:{from_user}"] = stream
            if self.state.get("last") == digest(from_user, text, self.state.get("turn")):
                self.state["last"] = None
                return []
        self.state["last"] = digest(from_user, text, self.state.get("turn"))
        origin = self._origin(record)
        if not from_user:
            if origin.agent == SUBAGENT:
                origin.copy_id = digest(self._id(), text.strip())
            return origin.said("reply", text)
        if first and self._meta().get("source") == "exec" and asks_for_a_summary(text):
            self.state["machine_made"] = True
        if text.startswith(_NOT_TYPED):
            return []
        if origin.agent == SUBAGENT:
            return origin.said("delegation", text, speaker=ASSISTANT)
        if text.startswith("PLEASE IMPLEMENT THIS PLAN:"):
            return origin.said("plan", text.partition(":")[2])
        return origin.said("prompt", typed_part(text), speaker=USER)

    def _command(self, record: Json, call_id: str, ended: Json) -> Iterator[Turn]:
        origin = self._origin(self.held.take(f"call:{call_id}") or record, call_id)
        result = Result(string(ended.get("aggregated_output")) or "", integer(ended.get("exit_code")))
        steps = map(mapping, ended.get("parsed_cmd") or ())
        read = tuple(
            path for step in steps if step.get("type") == "read" and (path := string(step.get("path")))
        )
        speaker = USER if ended.get("source") == "user_shell" else None
        yield command_turn(origin, ended["command"], result, speaker=speaker, files=read)

    def _response(self, record: Json, item: Json) -> Iterator[Turn]:
        kind = item["type"]
        if kind in ("function_call", "custom_tool_call", "local_shell_call"):
            # `exec` holds a script, whose calls come as items of their own.
            if (kind, item.get("name")) != ("custom_tool_call", "exec"):
                self.held.keep(f"call:{required(item['call_id'])}", record)
            if len(self.held.offsets) > WAITING_CALLS:
                yield from self._unanswered(self.held.named("call:")[:-WAITING_CALLS])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            output = item["output"]
            output = "\n".join(texts(output.get("content") if isinstance(output, dict) else output))
            yield from self._output(record, required(item["call_id"]), output)
        elif kind == "web_search_call":
            action = mapping(item.get("action"))
            if subject := string(action.get("query") or action.get("url")):
                origin = self._origin(record, digest(self.state.get("turn"), subject))
                yield from call_turns(origin, "web_search", {"query": subject}, Result())
        elif kind == "message":
            for text in texts(item["content"]) if item["role"] == "user" else ():
                if text.startswith("<subagent_notification>"):
                    notice = mapping(inside("subagent_notification", text))
                    agent = string(notice.get("agent_path") or notice.get("agent_id"))
                    yield from self._reports(record, {agent: notice.get("status")} if agent else {})

    def _output(self, record: Json, call_id: str, output: str) -> Iterator[Turn]:
        if not (asked := self.held.get(f"call:{call_id}")):
            return
        name, arguments = _call(asked["payload"])
        running = self.state.setdefault("running", {})
        if name == "exec_command" and (process := running_process(output)):
            running[process] = call_id
            if len(running) > WAITING_CALLS:
                del running[min(running)]
            return
        self.held.drop(f"call:{call_id}")
        result = result_of(output)
        if is_patch(name, arguments):
            ended = mapping(self.held.take("patched").get("payload"))
            result = patch_result(result, ended.get("changes") if ended.get("call_id") == call_id else None)
        if name == "write_stdin":
            if result.exit_code is not None and "\nOutput:\n" in output:
                started = running.pop(str(arguments.get("session_id")), None)
                yield from self._output(record, started, output) if started else ()
        elif name == "wait_agent":
            yield from self._reports(record, mapping(mapping(output).get("status")))
        elif name == "request_user_input":
            answers = mapping(mapping(output).get("answers")).values()
            words = "\n".join(text for answer in answers for text in texts(answer["answers"]))
            yield from self._origin(record, call_id).said("prompt", words, speaker=USER)
        else:
            yield from call_turns(self._origin(asked, call_id), name, arguments, result)

    def _reports(self, record: Json, statuses: Json) -> Iterator[Turn]:
        for agent, status in statuses.items():
            if report := string(mapping(status).get("completed")):
                same = digest(agent, report.strip())
                yield from Origin(same, moment(record.get("timestamp")), same, SUBAGENT, agent).said(
                    "reply", report
                )

    def _unanswered(self, call_ids: list[str]) -> Iterator[Turn]:
        for call_id in call_ids:
            asked = self.held.take(f"call:{call_id}")
            name, arguments = _call(asked["payload"])
            if tool_kind(name) == "command" and not is_patch(name, arguments):
                yield from call_turns(self._origin(asked, call_id), name, arguments, Result())


def _call(item: Json) -> tuple[str, Json]:
    name = string(item.get("name")) or "shell"
    if str(item.get("namespace")).startswith("mcp"):
        name = f"{item['namespace'].rstrip('_')}__{name}"
    if "input" in item:
        return name, {"input": item["input"]}
    return name, mapping(item.get("arguments") or item.get("action"))


def _time_in(id: str) -> datetime | None:
    found = _UUID_7.match(id)
    return moment(int(found[1] + found[2], 16)) if found else None


def _title(rollout: Path, session: str) -> str | None:
    for folder in rollout.parents:
        if folder.name in ("sessions", "archived_sessions"):
            index = folder.with_name("session_index.jsonl")
            return _titles(index, index.stat().st_size).get(session) if index.is_file() else None
    return None


@lru_cache(maxsize=1)
def _titles(index: Path, size: int) -> dict[str | None, str | None]:
    """`size` is there to make the cache notice a new title."""
    return {string(row.get("id")): string(row.get("thread_name")) for row in first_records(index, _TITLES)}


def _find(machine: Machine) -> list[Path]:
    home = config_folder(machine)
    paths = [
        path for name in ("sessions", "archived_sessions") for path in (home / name).rglob("rollout-*.jsonl")
    ]
    return sorted(paths, key=lambda path: path.name)  # a name begins with its session's start


def _recognises(path: Path) -> bool:
    kinds = ("session_meta", "turn_context", "response_item", "event_msg")
    return any(record.get("type") in kinds and "payload" in record for record in first_records(path))


READER = Reader(2, _find, _recognises, Rollout.read)
