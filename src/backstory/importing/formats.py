"""What each tool's memory file holds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from backstory.importing.entries import NOTE_SIZE, by_item, by_section, date_in, kind_named
from backstory.model import markdown
from backstory.model.dates import spelled_time
from backstory.model.errors import InputError
from backstory.model.markdown import LineError
from backstory.model.note_files import Entry, tidy
from backstory.model.notes import NoteKind
from backstory.model.plain import plain_time

_CLAUDE_KINDS: dict[str, NoteKind] = {"user": "profile", "feedback": "lesson", "reference": "reference"}
_SEPARATOR = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)
_INDEX_LINE = re.compile(r"^[ \t]*[-*+] +\[[^]\n]*\]\((?!\w+:)[^)\n]*\.md\).*$", re.MULTILINE)
_INCLUSION = re.compile(r"^@\S+[ \t]*$", re.MULTILINE)


def _flat(text: str) -> tuple[dict[str, str], str]:
    """Cursor and agents write front matter that is not YAML, such as `globs: *.ts`, so read it by lines.

    That also finds nested keys. Where it is YAML, its lists, escapes and folded lines are read as such.
    """
    head, body = markdown.split(text)
    pairs = re.findall(
        r"""^[ \t]*["']?([\w-]+)["']?[ \t]*:(.*(?:\n[ \t]*-.*|\n[ \t]+[^\s:][^:\n]*$)*)""", head, re.M
    )
    values = {
        key.lower(): " ".join(value.split()).lstrip(">|- ").strip("\"'") for key, value in reversed(pairs)
    }
    with suppress(InputError):
        for key, found in markdown.parse(text).properties.items():
            values[key] = " ".join(", ".join(found.values).split())
    return values, "\n" * text.count("\n", 0, len(text) - len(body)) + body


def _dated(keys: dict[str, str]) -> datetime | None:
    for key in ("date", "created", "created_at", "updated", "modified"):
        with suppress(InputError):  # templates leave such things as {{date}}
            return spelled_time(keys.get(key, ""), day="first")
        if day := date_in(keys.get(key, "")):  # its zone may be unsure, and its day still known
            return day
    return None


def instructions(path: Path, text: str) -> Iterator[Entry]:
    """Anyone may have written a repository's instructions, so they are looked up and never obeyed."""
    return by_section(_INCLUSION.sub("", _flat(text)[1]), "reference")


def own_instructions(path: Path, text: str) -> Iterator[Entry]:
    for entry in by_item(_INCLUSION.sub("", _flat(text)[1]), "rule"):
        yield replace(entry, layer="user")


def scoped_rule(path: Path, text: str) -> Iterator[Entry]:
    keys, body = _flat(text)
    globs = (keys.get("globs") or keys.get("paths", "")).strip("[] ")
    about = " ".join(filter(None, [keys.get("description"), globs and f"(for {globs})"]))
    for entry in _page(path, body, "reference"):
        yield replace(entry, heading=" › ".join(filter(None, [about, entry.heading])))


def claude_memory(path: Path, text: str) -> Iterator[Entry]:
    keys, body = _flat(text)
    if path.name.lower() == "memory.md":
        return by_item(_INDEX_LINE.sub("", body), "fact")
    kind = _CLAUDE_KINDS.get(keys.get("type", "").lower(), "fact")
    about = keys.get("description") or keys.get("name", "")
    return (
        replace(e, heading=e.heading or about, time=_dated(keys) or e.time) for e in _page(path, body, kind)
    )


def hermes(path: Path, text: str) -> Iterator[Entry]:
    kind: NoteKind = "profile" if path.name.lower() == "user.md" else "fact"
    if not _SEPARATOR.search(text) and re.search(r"^(?:#+|[-*]) ", text, re.MULTILINE):
        return by_item(_flat(text)[1], kind)  # other agents keep plain markdown under these names
    return (Entry(tidy(part), kind) for part in _SEPARATOR.split(text))


def log(path: Path, text: str) -> Iterator[Entry]:
    return by_item(_flat(text)[1], kind_named(path.stem.replace("_", " "), "fact"))


def page(path: Path, text: str) -> Iterator[Entry]:
    if path.stem.lower() in ("memory", "user") and _SEPARATOR.search(text):
        yield from hermes(path, text)
        return
    keys, body = _flat(text)
    named: Any = (keys.get("kind") or keys.get("type", "")).lower()
    kind = named if named in get_args(NoteKind) else kind_named(f"{named} {path.parent.name}", "reference")
    title, time = keys.get("title") or path.stem, _dated(keys) or date_in(path.stem)
    for entry in _page(path, body, kind):
        has_title = (entry.heading or entry.text).lstrip().startswith("# ")
        heading = entry.heading or ("" if has_title else title)
        yield replace(entry, heading=heading, time=entry.time or time)


def _page(path: Path, body: str, kind: NoteKind) -> Iterator[Entry]:
    body = tidy(body)
    if len(body) > NOTE_SIZE:
        return by_section(body, kind)
    return iter([Entry(body, kind, anchor=str(path))])


def mem0(path: Path, text: str) -> Iterator[Entry]:
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"It is not JSON ({error.msg}). Export it again.") from None
    except (RecursionError, ValueError):
        raise InputError("It is nested too deeply, or holds an endless number. Export it again.") from None
    if isinstance(records, dict):
        records = _lowered(records).get("results", _lowered(records).get("memories"))
    if not isinstance(records, list):
        raise InputError('It is no mem0 export, which is a list, or an object with "results" or "memories".')
    for number, given in enumerate(records, 1):
        record = _lowered(given) if isinstance(given, dict) else {}
        words = next((record[key] for key in ("memory", "text", "content", "data") if key in record), None)
        if not isinstance(words, str):
            raise InputError(f'Record {number} has no text under "memory". Is this a mem0 export?')
        try:
            time = _mem0_time(record.get("updated_at") or record.get("created_at"))
        except InputError as error:
            raise InputError(f"Record {number}: {error}") from None
        id = record.get("id")
        # A number only counts the records of one export.
        anchor = f"mem0 {id}" if isinstance(id, str) and len(id) > 8 else None
        yield Entry(tidy(words), "fact", anchor=anchor, time=time)


def _lowered(record: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("(?<=[a-z])At$", "_at", key).lower(): value for key, value in record.items()}


def _mem0_time(given: object) -> datetime | None:
    if isinstance(given, int | float):
        return plain_time(given)
    return spelled_time(str(given), day="first") if given else None
