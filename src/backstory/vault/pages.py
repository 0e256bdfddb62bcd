"""How a note looks as a file, and what a file says of its note."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, get_args
from urllib.parse import unquote

from backstory.model import markdown
from backstory.model.dates import spelled_time
from backstory.model.errors import InputError
from backstory.model.markdown import Document, LineError
from backstory.model.note_files import NoteFile, tidy
from backstory.model.notes import Note, NoteKind, Task, TaskState
from backstory.model.redaction import redact

_TASK_KEYS = ("state", "next_step", "blockers", "holder")
_KEYS = {"id", "kind", "status", "since", "subject", "reasons", "rejected", "expires", "supersedes"}
_KEYS |= {"superseded_by", *_TASK_KEYS}
_ID = re.compile(
    rb"""^(?:\xef\xbb\xbf)?[ \t]*["']?id["']?[ \t]*[:=]?\s*["']?(n-[a-z2-7]{13})\b""", re.M | re.I
)
_STATES: dict[str, TaskState] = {
    "todo": "open",
    "to do": "open",
    "in progress": "doing",
    "canceled": "cancelled",
}
_STATES |= {state: state for state in get_args(TaskState)}


def id_in(content: bytes) -> str | None:
    """Found even where the front matter is broken, so that the file is not taken for missing."""
    head = re.split(rb"[\r\n]---[ \t]*[\r\n]", content.lstrip(b"\xef\xbb\xbf \t\r\n"), maxsplit=1)[0]
    if b"\0" in content[:4]:  # saved as UTF-16
        head = content.replace(b"\0", b"")
    elif not head.startswith((b"--", b"id")):
        return None
    found = _ID.search(head.replace(b"\r", b"\n"))
    return found[1].decode().lower() if found else None


def wiki_link(path: str) -> str | None:
    return None if re.search(r"[][#|^]", path) else f"[[{path.removesuffix('.md')}]]"


def render(note: Note, paths: Mapping[str, str], kept: Sequence[str] = ()) -> str:
    """`paths` has the notes that have a file, by id."""

    def link(id: str) -> str:
        return (id in paths and wiki_link(paths[id])) or id

    properties = {
        "id": note.id,
        "kind": note.kind,
        "status": note.status,
        "since": note.valid_from.astimezone(UTC).date().isoformat(),
        "subject": note.subject,
        **{key: getattr(note.task, key) for key in _TASK_KEYS if note.task},
        "reasons": note.reasons,
        "rejected": note.rejected,
        "expires": note.expires and _spelled(note.expires),
        "supersedes": [link(id) for id in note.supersedes],
        "superseded_by": note.superseded_by and link(note.superseded_by),
    }
    return markdown.compose(properties, note.text, kept)


def _spelled(time: datetime) -> str:
    return f"{time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec='seconds')}Z".removesuffix(
        "T23:59:59Z"
    )


def _end_of(spelled: str) -> datetime:
    """A day or a month counts whole, as it does in `--expires`."""
    time = spelled_time(spelled, day="last")
    return time if time.hour or ":" in spelled else time + timedelta(days=1, microseconds=-1)


def foreign_lines(document: Document) -> list[str]:
    """Keys such as Obsidian's `tags` stay in the file, though the store has no place for them."""
    lines = []
    for key, found in document.properties.items():
        if key not in _KEYS:
            clean = redact(found.source)
            name, _, value = clean.partition(":")
            lines.append(clean if clean == found.source else f"{name}: {markdown.scalar(value.strip())}")
    return lines


def say_the_same(one: Document, other: Document) -> bool:
    def said(document: Document) -> object:
        values = {key: found.values for key, found in document.properties.items() if key in _KEYS}
        return {key: value for key, value in values.items() if value}, tidy(document.body)

    return said(one) == said(other)


def alters_status(document: Document, note: Note) -> bool:
    """A note expires by itself, under a file that still calls it current."""
    typed = document.properties.get("status")
    written = {note.status, "current"} if note.status == "expired" else {note.status}
    return bool(typed and {value.lower() for value in typed.values} - written)


def read_note(path: str, document: Document) -> NoteFile:
    def many(key: str) -> tuple[str, ...]:
        return document.properties[key].values if key in document.properties else ()

    def one(key: str) -> str | None:
        if len(many(key)) > 1:
            raise LineError(document.properties[key].line, f"`{key}` takes one value, not a list.")
        return next(iter(many(key)), None)

    def choice(key: str, spellings: Mapping[str, str]) -> Any:
        given = re.sub("[-_]", " ", (one(key) or "").lower())
        if given and given not in spellings:
            choices = ", ".join(dict.fromkeys(spellings.values()))
            raise LineError(document.properties[key].line, f"`{key}` must be one of {choices}.")
        return spellings.get(given)

    kind = choice("kind", {kind: kind for kind in get_args(NoteKind)})
    if kind == "task" and "state" in document.properties and (one("status") or "").lower() in _STATES:
        raise LineError(
            document.properties["status"].line, "A task's progress goes in `state`, not `status`."
        )
    task = None
    if (
        kind == "task"
        or (not kind and any(map(many, _TASK_KEYS[1:])))
        or (not kind and one("state") in _STATES)
    ):
        state = choice("state", _STATES) or _STATES.get((one("status") or "").lower(), "open")
        kind, task = "task", Task(state, one("next_step"), many("blockers"), one("holder"))
    expires = one("expires")
    try:
        end = _end_of(expires) if expires else None
    except InputError as error:
        raise LineError(document.properties["expires"].line, str(error)) from None
    whole = "id" in document.properties
    text = document.body.strip()
    return NoteFile(path, text, whole, kind, one("subject"), many("reasons"), many("rejected"), end, task)


class Names:
    """Finds notes as Obsidian does: by the path or by its last parts, in any letter case."""

    def __init__(self, places: Iterable[tuple[str, str]]) -> None:
        """`places` are ids with paths. A later one takes a full path from an earlier."""
        self._exact: dict[str, str] = {}
        self._endings: dict[str, set[str]] = defaultdict(set)
        for id, path in places:
            parts = tidy(path).casefold().removesuffix(".md").split("/")
            self._exact |= {id: id, "/".join(parts): id}
            for start in range(1, len(parts)):
                self._endings["/".join(parts[start:])].add(id)

    def superseded_in(self, document: Document) -> set[str]:
        given = document.properties.get("supersedes")
        ids = set()
        for value in given.values if given else ():
            links = re.findall(r"\[\[([^][]*)\]\]|\]\(([^()]*)\)", value)
            for name in [wiki or unquote(address) for wiki, address in links] or [value]:
                name = re.sub(r"^[./]+|\.md$", "", tidy(re.split("[|#]", name)[0]).casefold())
                found = {self._exact[name]} if name in self._exact else self._endings[name]
                if given and len(found) != 1:
                    fault = "fits several notes" if found else "names no note of this vault"
                    raise LineError(given.line, f"A link in `supersedes` {fault}. Give its id or whole path.")
                ids |= found
        return ids
