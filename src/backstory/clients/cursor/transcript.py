"""Cursor's agent transcripts, which have no ids, times, folder or tool results; and its editor's chats."""

import re
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json, Machine, Reader
from backstory.clients.calls import Result, call_turns
from backstory.clients.cursor.chats import read_chats, spoken_id
from backstory.clients.database import has_tables
from backstory.clients.folders import folder_named_in
from backstory.clients.lines import first_records
from backstory.clients.log import Log, oldest_first
from backstory.clients.records import UnknownRecordError, digest, mapping, moment, required, texts
from backstory.clients.speech import Origin, inside
from backstory.model.history import ASSISTANT, SUBAGENT, USER, SessionSource, Turn

_CONTEXT = ("<user_info>", "<attached_files>", "<system_notification>", "<rules>")


class Transcript(Log):
    def session(self) -> SessionSource | None:
        if not self.state.get("messages"):
            return None
        source_id = self.path.parent.parent.name if self._thread() else self.path.stem
        # The file's own time is the only one there is.
        return SessionSource("cursor", source_id, _folder(self.path), time=moment(self.path.stat().st_mtime))

    def _thread(self) -> str | None:
        return self.path.stem if self.path.parent.name == "subagents" else None

    def turns(self, record: Json) -> Iterator[Turn]:
        if record.get("type") == "turn_ended":
            return
        if record.get("role") not in ("user", "assistant"):
            raise UnknownRecordError
        content = record["message"]["content"]
        text = "\n\n".join(texts(content))
        self.state["messages"] = self.state.get("messages", 0) + 1
        if record["role"] == "user":
            if "<user_query>" in text or not text.startswith(_CONTEXT):
                text = inside("user_query", text) if "<user_query>" in text else text
                self.state["prompts"] = self.state.get("prompts", 0) + 1
                origin = self._origin(spoken_id(self.state["prompts"], "prompt", text))
                if origin.thread:
                    yield from origin.said("delegation", text, speaker=ASSISTANT)
                else:
                    yield from origin.said("prompt", text, speaker=USER)
            return
        text = text.rstrip().removesuffix("[REDACTED]")  # stands for the model's thinking
        yield from self._origin(spoken_id(self.state.get("prompts", 0), "reply", text)).said("reply", text)
        for number, block in enumerate(content if isinstance(content, list) else ()):
            if block["type"] == "tool_use":
                given = block.get("input")
                arguments = {"input": given} if isinstance(given, str) else mapping(given)
                origin = self._origin(digest(self.state["messages"], number, block))
                yield from call_turns(origin, required(block["name"]), arguments, Result())

    def _origin(self, source_id: str) -> Origin:
        if thread := self._thread():
            return Origin(f"{thread}:{source_id}", agent=SUBAGENT, thread=thread)
        return Origin(source_id)


def _slug(folder: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", folder.lower()).strip("-")


def _folder(path: Path) -> str | None:
    project = next((folder.parent for folder in path.parents if folder.name == "agent-transcripts"), None)
    if project is None:
        return None
    slug = _slug(project.name)
    named = folder_named_in(path, lambda folder: _slug(folder) == slug)
    return named or _on_disk(Path(path.absolute().anchor), slug)


def _on_disk(folder: Path, slug: str) -> str | None:
    """Follow the folders whose names spell the slug."""
    if _slug(str(folder)) == slug:
        return str(folder)
    try:
        children = [child for child in sorted(folder.iterdir()) if _slug(child.name)]
    except OSError:
        return None
    leads = (child for child in children if f"{slug}-".startswith(f"{_slug(str(child))}-"))
    return next((found for child in leads if (found := _on_disk(child, slug))), None)


def _find(machine: Machine) -> list[Path]:
    usual = (".config", "Library/Application Support", "AppData/Roaming")
    settings = dict.fromkeys([machine.app_data, *(machine.home / folder for folder in usual)])
    databases = [folder / "Cursor/User/globalStorage/state.vscdb" for folder in settings]
    transcripts = (machine.home / ".cursor/projects").glob("*/agent-transcripts/**/*.jsonl")
    # The database comes first, since its copy of a turn has a time.
    return [*filter(Path.is_file, databases), *oldest_first(transcripts)]


def _recognises(path: Path) -> bool:
    if path.suffix.lower() == ".vscdb":
        return has_tables(path, "cursorDiskKV")
    return any(
        "role" in record and "uuid" not in record and "content" in mapping(record.get("message"))
        for record in first_records(path)
    )


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    return read_chats(path, bookmark) if path.suffix.lower() == ".vscdb" else Transcript.read(path, bookmark)


READER = Reader(1, _find, _recognises, _read)
