"""The chats in the Cursor editor's state.vscdb: a composer lists its bubbles, and each is a row."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json
from backstory.clients.calls import Result, call_turns
from backstory.clients.database import batches, read_only
from backstory.clients.lines import LINE_LIMIT
from backstory.clients.records import (
    UnknownRecordError,
    counted,
    decode,
    digest,
    integer,
    mapping,
    moment,
    required,
    string,
)
from backstory.clients.speech import Origin, without_wrappers
from backstory.model.history import USER, Form, SessionSource, Turn

_PERSON, _AGENT = 1, 2
_CONTEXTS = 5


def spoken_id(prompts: int, form: Form, text: str) -> str:
    """A chat may be both here and in a transcript file, which has no ids; this one is the same in both."""
    return digest(prompts, form, without_wrappers(text))


def read_chats(path: Path, bookmark: Json) -> Iterator[Batch]:
    with read_only(path) as database:
        # Cursor changes a row by replacing it, which gives it a new and higher rowid.
        newest = database.execute("SELECT coalesce(max(rowid), 0) FROM cursorDiskKV").fetchone()[0]
        file = path.stat().st_ino
        resumed = bookmark.get("file") == str(file) and bookmark["row"] <= newest
        since, unfinished = (bookmark["row"], bookmark["open"]) if resumed else (0, [])
        keys = database.execute("SELECT key FROM cursorDiskKV WHERE rowid > ? ORDER BY rowid", [since])
        parts = (str(key).split(":") for (key,) in keys)
        changed = [part[1] for part in parts if part[0] in ("composerData", "bubbleId") and len(part) > 1]
        if resumed and since == newest and not unfinished:
            return
        chats = Chats(database, since)
        after = {"file": str(file), "row": newest, "open": chats.unfinished}
        yield from batches(
            chats.read(list(dict.fromkeys(unfinished + changed))), bookmark, after, chats.skipped
        )


class Chats:
    def __init__(self, database: sqlite3.Connection, since: int) -> None:
        self._database = database
        self._since = since
        self.skipped: Counter[str] = Counter()
        self.unfinished: list[str] = []

    def read(self, chat_ids: list[str]) -> Iterator[tuple[SessionSource, Iterator[Turn]]]:
        for chat_id in chat_ids:
            value, problems = self._row(f"composerData:{chat_id}")
            found = None
            with counted(problems):
                chat = decode(value) if value else {}
                if headers := list(chat.get("fullConversationHeadersOnly") or chat.get("conversation") or ()):
                    found = self._session(chat_id, chat), self._turns(chat_id, chat, headers)
            if found:
                yield found

    def _row(self, key: str) -> tuple[str | bytes | None, Counter[str]]:
        """Return a value, and where to count its problems: a row that was read before was counted then."""
        query = "SELECT rowid, substr(value, 1, ?) FROM cursorDiskKV WHERE key = ?"
        number, value = self._database.execute(query, [LINE_LIMIT, key]).fetchone() or (0, None)
        return value, self.skipped if number > self._since else Counter()

    def _session(self, chat_id: str, chat: Json) -> SessionSource:
        parent = string(mapping(chat.get("subagentInfo")).get("parentComposerId"))
        workspace = mapping(mapping(chat.get("workspaceIdentifier")).get("uri"))
        return SessionSource(
            "cursor",
            chat_id,
            string(workspace.get("fsPath")) or self._folder(chat_id),
            title=string(chat.get("name")),
            interactive=not parent,
            parent=parent,
            time=moment(chat.get("createdAt")),
        )

    def _folder(self, chat_id: str) -> str | None:
        query = "SELECT CAST(value AS TEXT) FROM cursorDiskKV WHERE key > ? AND key < ? LIMIT ?"
        prefix = f"messageRequestContext:{chat_id}"
        rows = self._database.execute(query, [f"{prefix}:", f"{prefix};", _CONTEXTS])
        for (context,) in rows.fetchall():
            layouts = mapping(context).get("projectLayouts")
            for layout in layouts if isinstance(layouts, list) else ():
                tree = mapping(mapping(mapping(layout).get("listDirV2Result")).get("directoryTreeRoot"))
                if folder := string(tree.get("absPath")):
                    return folder
        return None

    def _turns(self, chat_id: str, chat: Json, headers: list[Json]) -> Iterator[Turn]:
        generating = chat.get("status") == "generating" or chat.get("generatingBubbleIds")
        if generating:
            self.unfinished.append(chat_id)
        model = string(mapping(chat.get("modelConfig")).get("modelName"))
        prompts = 0
        for number, header in enumerate(map(mapping, headers), 1):
            value, problems = self._row(f"bubbleId:{chat_id}:{header.get('bubbleId')}")
            prompts += header.get("type") == _PERSON
            turns: list[Turn] = []
            with counted(problems):
                bubble = decode(value) if value else header  # older chats hold their bubbles themselves
                model = string(mapping(bubble.get("modelInfo")).get("modelName")) or model
                if not (generating and number == len(headers) and bubble["type"] == _AGENT):
                    turns = _bubble_turns(bubble, prompts, model)
            yield from turns


def _bubble_turns(bubble: Json, prompts: int, model: str | None) -> list[Turn]:
    if bubble["type"] not in (_PERSON, _AGENT):
        raise UnknownRecordError
    bubble_id, time = required(bubble["bubbleId"]), moment(bubble.get("createdAt"))
    text = string(bubble.get("text")) or ""
    form: Form = "prompt" if bubble["type"] == _PERSON else "reply"
    origin = Origin(spoken_id(prompts, form, text), time, bubble_id, model=model)
    turns = origin.said(form, text, speaker=USER if form == "prompt" else None)
    call = mapping(bubble.get("toolFormerData"))
    if call.get("name") and call.get("status") in ("completed", "error"):
        result = mapping(call.get("result"))
        output = string(result.get("output") or call.get("error")) or ""
        code = integer(result.get("exitCodeV2", result.get("exitCode")))
        outcome = Result(output, int(call["status"] == "error") if code is None else code)
        arguments = mapping(call.get("params")) | mapping(call.get("rawArgs"))
        if not result.get("rejected") and call.get("userDecision") != "rejected":
            origin = Origin(bubble_id, time, f"{bubble_id}:call", model=model)
            turns += call_turns(origin, required(call["name"]), arguments, outcome)
    return turns
