"""Gemini CLI's chats: a log of changes to messages or, in older versions, one JSON document."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json, Machine, Reader
from backstory.clients.folders import folder_named_in
from backstory.clients.gemini_cli.hooks import config_folder
from backstory.clients.gemini_cli.messages import finished_calls, is_running, origin_of, spoken_turns
from backstory.clients.lines import opened
from backstory.clients.log import BATCH_TURNS, Log
from backstory.clients.records import (
    MISSHAPEN,
    UnknownRecordError,
    counted,
    decode,
    digest,
    mapping,
    moment,
    string,
    texts,
)
from backstory.model.errors import InputError
from backstory.model.history import SessionSource, Turn

DOCUMENT_LIMIT = 64 * 2**20
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
_REMEMBERED_IDS = 200
_SIBLINGS = 5


class ChangeLog(Log):
    def session(self) -> SessionSource | None:
        if not self.state.get("spoken"):
            return None
        return _session(self.path, self.held.get("header") | mapping(self.held.get("title").get("$set")))

    def turns(self, record: Json) -> Iterator[Turn]:
        if "id" in record:
            yield from self._message(record)
            return
        if "sessionId" in record:
            self.held.keep("header", record)
        elif "$set" in record or "$patch" in record or "$rewindTo" in record:
            if "summary" in mapping(record.get("$set")):
                self.held.keep("title", record)
            self.state["copying"] = False
        else:
            raise UnknownRecordError
        yield from self._release("user")
        # Some versions carry a chat over by writing all its messages at once, ahead of any other.
        if not self.state.get("spoken"):
            for message in mapping(record.get("$set")).get("messages", ()):
                turns = spoken_turns(message, subagent=self._subagent())
                self.state["spoken"] = self.state.get("spoken") or bool(turns)
                yield from self._new([*turns, *finished_calls(message, subagent=self._subagent())])

    def _message(self, message: Json) -> Iterator[Turn]:
        kind = message["type"]
        self.state["spoken"] = self.state.get("spoken") or kind in ("user", "gemini")
        # A compression writes its summary as an unmarked prompt, then a stock reply, then the turns it keeps.
        if kind == "gemini" and "model" not in message and texts(message.get("content")) == [_AFTER_SUMMARY]:
            self.state["copying"] = True
            if summary := self.held.take("user"):
                origin = origin_of(summary, subagent=self._subagent())
                yield from origin.said("compaction", "".join(texts(summary["content"])))
        if self.state.get("copying"):
            return
        yield from self._release("user")
        if self.held.get("gemini").get("id") != message["id"]:
            yield from self._release("gemini")
        if kind not in ("user", "gemini"):
            yield from spoken_turns(message, subagent=self._subagent())
            return
        self.held.keep(kind, message)
        if message.get("tokens") or message.get("toolCalls"):  # either comes only once the text is whole
            yield from self._release("gemini")
        yield from self._new(list(finished_calls(message, subagent=self._subagent())))

    def _release(self, kind: str) -> list[Turn]:
        message = self.held.take(kind)
        return self._new(spoken_turns(message, subagent=self._subagent())) if message else []

    def _new(self, turns: list[Turn]) -> list[Turn]:
        recent = self.state.get("recent", [])
        turns = [turn for turn in turns if turn.source_id not in recent]
        self.state["recent"] = [*recent, *(turn.source_id for turn in turns)][-_REMEMBERED_IDS:]
        return turns

    def _subagent(self) -> bool:
        return self.held.get("header").get("kind") == "subagent"


def _read_document(path: Path, bookmark: Json) -> Iterator[Batch]:
    with opened(path) as file:
        data = file.read(DOCUMENT_LIMIT + 1)
    if len(data) > DOCUMENT_LIMIT:
        raise InputError(
            f"{path} is over {DOCUMENT_LIMIT >> 20} MiB, the limit for a chat in one JSON document."
        )
    mark = hashlib.sha256(data).hexdigest()[:24]
    if mark == bookmark.get("mark"):
        return
    try:
        document = mapping(decode(data))
    except ValueError:
        # The client rewrites the whole file, which is half written until its closing brace is back.
        if data.rstrip().endswith(b"\n}"):
            yield Batch(None, [], bookmark | {"mark": mark}, Counter({"broken document": 1}), len(data))
        return
    messages = document.get("messages")
    if not isinstance(messages, list):
        yield Batch(None, [], {"mark": mark}, Counter({MISSHAPEN: 1}), len(data))
        return
    ids = [mapping(message).get("id") for message in messages]
    seen = bookmark.get("seen", 0)
    start, seen = (bookmark["open"], seen) if bookmark.get("ids") == digest(*ids[:seen]) else (0, 0)
    spoken = any(mapping(message).get("type") in ("user", "gemini") for message in messages)
    session = _session(path, document) if spoken else None
    subagent = document.get("kind") == "subagent"
    turns: list[Turn] = []
    skipped: Counter[str] = Counter()
    for number, message in enumerate(messages[start:], start):
        with counted(skipped if number >= seen else Counter()):
            turns += spoken_turns(message, subagent=subagent)
            turns += finished_calls(message, subagent=subagent)
        if len(turns) >= BATCH_TURNS:
            yield Batch(session, turns, bookmark)
            turns = []
    # Calls are added to the last reply, and finish, after it was first written.
    replies = [number for number, message in enumerate(messages) if mapping(message).get("type") == "gemini"]
    changing = [number for number in replies if is_running(messages[number])] + replies[-1:]
    bookmark = {"mark": mark, "seen": len(ids), "ids": digest(*ids), "open": min(changing, default=0)}
    yield Batch(session, turns, bookmark, skipped, len(data))


def _session(path: Path, header: Json) -> SessionSource:
    subagent = header.get("kind") == "subagent"
    return SessionSource(
        "gemini-cli",
        string(header.get("sessionId")) or path.stem,
        _folder(path, string(header.get("projectHash"))),
        title=string(header.get("summary")),
        interactive=False if subagent else None,
        parent=path.parent.name if subagent and path.parent.name != "chats" else None,
        time=moment(header.get("startTime")),
    )


def _folder(path: Path, project_hash: str | None) -> str | None:
    def matches(folder: str) -> bool:
        return hashlib.sha256(folder.encode("utf-8", "replace")).hexdigest() == project_hash

    siblings: list[Path] = []
    if chats := next((folder for folder in path.parents if folder.name == "chats"), None):
        if root := _text_of(chats.with_name(".project_root")):
            return root
        projects = mapping(_text_of(chats.parent.parent.parent / "projects.json")).get("projects")
        for folder, slug in mapping(projects).items():
            if slug == chats.parent.name or matches(folder):
                return folder
        siblings = sorted(chats.glob("session-*"))[:_SIBLINGS]
    return next((found for chat in [path, *siblings] if (found := folder_named_in(chat, matches))), None)


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return ""


def _find(machine: Machine) -> list[Path]:
    projects = config_folder(machine) / "tmp"
    paths = [*projects.glob("*/chats/session-*"), *projects.glob("*/chats/*/*")]
    return sorted(path for path in paths if path.suffix in (".json", ".jsonl"))


def _recognises(path: Path) -> bool:
    try:
        with opened(path) as file:
            head = file.read(1000)
    except InputError:
        return False
    return b'"sessionId"' in head and b'"projectHash"' in head


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    return (
        _read_document(path, bookmark) if path.suffix.lower() == ".json" else ChangeLog.read(path, bookmark)
    )


READER = Reader(2, _find, _recognises, _read)
