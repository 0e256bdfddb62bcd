"""Anthropic's memory tool: each file under /memories is a note."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import Connection, select

from backstory.model import memory_texts as texts
from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.framing import without_injections
from backstory.model.memory_paths import INVALID, ROOT, MemoryPath, Parts, note_name, parts_of
from backstory.model.notes import Note
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.validation import MAX_NOTE, Name, NoteText
from backstory.operations.context import Context, operation
from backstory.operations.remembering import save_note
from backstory.operations.versions import archive_note, edit_note
from backstory.operations.writing import Writing, writing
from backstory.store.database import each_in
from backstory.store.labelled_notes import bare_notes, folder_for
from backstory.store.notes import holds, keys_at, require_note
from backstory.store.schema import notes
from backstory.store.visibility import visible

# A note needs some text.
BLANK = "(blank)"
_LABEL = "memory_tool"

Command = Literal["create", "str_replace", "insert", "delete", "rename", "clear"]


@operation
def view_memories(
    context: Context,
    *,
    path: Name = ROOT,
    view_range: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None,
) -> str:
    """Run the `view` command of Anthropic's memory tool: show a file's lines, or list a folder."""
    wanted = MemoryPath.of(path)
    with context.store.read() as connection:
        tree = _Tree(connection, context.caller, context.clock())
        if not tree.is_folder(wanted.parts):
            return texts.shown(wanted, _content(tree.file(wanted)), view_range)
        below = tree.below(wanted.parts)
        sizes = {
            note.id: len(_content(note).encode())
            for which in each_in(notes.c.key, list(below.values()))
            for note in bare_notes(connection, which).values()
        }
    return texts.listed(wanted, {parts: sizes[id] for parts, id in below.items()})


@operation
def change_memories(
    context: Context,
    *,
    command: Command,
    path: Name | None = None,
    file_text: NoteText | None = None,
    old_str: NoteText | None = None,
    new_str: NoteText | None = None,
    insert_line: int | None = None,
    insert_text: NoteText | None = None,
    old_path: Name | None = None,
    new_path: Name | None = None,
) -> str:
    """Run another command of Anthropic's memory tool, wholly or not at all. `clear` deletes every file."""
    given: dict[str, Any] = {"path": path, "file_text": file_text, "old_str": old_str, "new_str": new_str}
    given |= {"insert_line": insert_line, "insert_text": insert_text}
    given |= {"old_path": old_path, "new_path": new_path}
    step, needed = _COMMANDS[command]
    if {name for name, value in given.items() if value is not None} != set(needed):
        takes = ", ".join(needed) or "no arguments"
        raise InputError(f"`{command}` takes {takes}, and nothing else. Nothing was changed.")
    arguments = [MemoryPath.of(given[name]) if name == "path" else given[name] for name in needed]
    with writing(context, "agent") as write:
        return step(write, _Tree(write.connection, write.caller, write.now), *arguments)


class _Tree:
    """The caller's files. A folder exists while a file lies below it."""

    def __init__(self, connection: Connection, caller: Caller, now: datetime) -> None:
        self._connection, self._caller = connection, caller
        self.root = f"{folder_for(caller)}{ROOT}/"
        alive = holds(now) | (notes.c.status == "pending")
        query = select(notes.c.path, notes.c.key).where(
            visible(notes, caller), alive, notes.c.path.startswith(self.root, autoescape=True)
        )
        self.ids: dict[Parts, str] = {
            parts_of(path.removeprefix(self.root)): key
            for path, key in connection.execute(query.order_by(notes.c.id))
            if path.startswith(self.root)  # SQLite's LIKE ignores letter case
        }

    def below(self, folder: Parts) -> dict[Parts, str]:
        """Of a file, the file itself."""
        return {parts: id for parts, id in self.ids.items() if parts[: len(folder)] == folder}

    def is_folder(self, parts: Parts) -> bool:
        return not parts or (parts not in self.ids and bool(self.below(parts)))

    def file(self, path: MemoryPath) -> Note:
        if path.parts in self.ids:
            return require_note(self._connection, self._caller, self.ids[path.parts])
        if self.is_folder(path.parts):
            raise InputError(path.fault("not a regular file"))
        raise NotFoundError(f"The path {path.given} does not exist. Please provide a valid path.")

    def entry(self, path: MemoryPath) -> dict[Parts, str]:
        """The files that go when this is deleted or moved."""
        if not path.parts:
            raise InputError(path.fault(INVALID))
        self._require_folders(path)
        return self.below(path.parts)

    def require_free(self, path: MemoryPath) -> None:
        self._require_folders(path)
        if not path.parts or self.below(path.parts):
            raise ConflictError(path.fault("already exists"))

    def _require_folders(self, path: MemoryPath) -> None:
        if any(path.parts[:end] in self.ids for end in range(len(path.parts))):
            raise InputError(path.fault("not a directory"))


def _create(write: Writing, tree: _Tree, path: MemoryPath, content: str) -> str:
    tree.require_free(path)
    text, metadata = _split(content)
    place = _vacated(write, tree, path.parts)
    save_note(write, text=text, kind="reference", path=place, metadata=metadata)
    return f"File created successfully at: {path.given}"


def _replace(write: Writing, tree: _Tree, path: MemoryPath, old: str, new: str) -> str:
    # A server's client has redacted `old`, so that it matches what was saved of a secret.
    content, old = _content(note := tree.file(path)), redact(old)
    place = texts.only_place(path, content, old)
    return texts.snippet(_rewritten(write, note, content.replace(old, new)), place)


def _insert(write: Writing, tree: _Tree, path: MemoryPath, line: int, text: str) -> str:
    note = tree.file(path)
    _rewritten(write, note, texts.inserted(_content(note), line, text))
    return f"The file {path.given} has been edited."


def _delete(write: Writing, tree: _Tree, path: MemoryPath) -> str:
    if not (doomed := tree.entry(path)):
        raise NotFoundError(f"The path {path.given} does not exist")
    for id in doomed.values():
        archive_note(write, write.note(id))
    return f"Successfully deleted {path.given}"


def _rename(write: Writing, tree: _Tree, old_path: str, new_path: str) -> str:
    if not (moving := tree.entry(old := MemoryPath.of(old_path))):
        raise NotFoundError(old.fault("no such file or directory"))
    tree.require_free(new := MemoryPath.of(new_path))
    if new.parts[: len(old.parts)] == old.parts:
        raise InputError(new.fault("a directory cannot be moved into itself"))
    for parts, id in moving.items():
        place = _vacated(write, tree, new.parts + parts[len(old.parts) :], but=id)
        edit_note(write, write.note(id), path=place)
    return f"Successfully renamed {old.given} to {new.given}"


def _clear(write: Writing, tree: _Tree) -> str:
    for id in tree.ids.values():
        archive_note(write, write.note(id))
    return "All memory cleared"


_COMMANDS: dict[Command, tuple[Callable[..., str], tuple[str, ...]]] = {
    "create": (_create, ("path", "file_text")),
    "str_replace": (_replace, ("path", "old_str", "new_str")),
    "insert": (_insert, ("path", "insert_line", "insert_text")),
    "delete": (_delete, ("path",)),
    "rename": (_rename, ("old_path", "new_path")),
    "clear": (_clear, ()),
}


def _vacated(write: Writing, tree: _Tree, parts: Parts, but: str | None = None) -> str:
    """Return the note's path for a file. The note of a deleted file gives it up."""
    path = tree.root + note_name(parts)
    for id in set(keys_at(write.connection, path, visible(notes, write.caller))) - {but}:
        if (rival := write.note(id)).seen_at(write.now).status in ("current", "pending"):
            raise ConflictError(f"{ROOT}/{'/'.join(parts)} exists in other letter case. Nothing was changed.")
        write.revise(rival, replace(rival, path=f"{rival.path[:-3]}-{id[2:]}.md"))
    return path


def _rewritten(write: Writing, note: Note, content: str) -> str:
    text, metadata = _split(content)
    return _content(edit_note(write, note, text=text, metadata=note.metadata | metadata))


def _split(content: str) -> tuple[str, dict[str, Any]]:
    """A note's text is stripped, and line numbers depend on what was around it."""
    if len(content) > MAX_NOTE:
        raise InputError(
            f"The file would be over the limit of {MAX_NOTE:,} characters. Nothing was changed. Split it."
        )
    content = redact(without_injections(content))
    if not (text := content.strip()):
        return BLANK, {_LABEL: {"blank": content}}
    before, _, after = content.partition(text)
    return text, {_LABEL: {"before": before, "after": after}}


def _content(note: Note) -> str:
    match note.metadata.get(_LABEL):
        case {"blank": str(blank)} if note.text == BLANK:
            return blank
        case {"before": str(before), "after": str(after)}:
            return before + note.text + after
    return note.text
