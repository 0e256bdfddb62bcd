"""The store's side of a vault: what it holds, and what a changed file does to its note."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from sqlalchemy import func, select

from backstory.model.errors import ConflictError, InputError
from backstory.model.ids import derived_id
from backstory.model.note_files import NoteFile, NoteId, Taken, VaultState, is_in_a_layer, tidy
from backstory.model.note_paths import checked_path
from backstory.model.notes import Author, Note
from backstory.model.redaction import redact
from backstory.model.validation import Count, Name
from backstory.operations.context import Context, operation
from backstory.operations.placing import rivals_of
from backstory.operations.remembering import save_note
from backstory.operations.versions import edit_note, restore_note, supersede_note
from backstory.operations.writing import Writing, cleaned, writing
from backstory.store import notes as stored
from backstory.store.database import IDENTITY, counter
from backstory.store.schema import notes
from backstory.store.visibility import visible
from backstory.store.withdrawing import forgotten_notes

_CLEARED = {"subject": "", "expires": "never"}


@operation
def vault_view(context: Context) -> str:
    """Name the store and whose eyes see it. A vault belongs to one view."""
    with context.store.read() as connection:
        return derived_id(
            "v-", str(counter(connection, IDENTITY)), context.caller.owner, context.caller.agent
        )


@operation
def vault_state(context: Context, *, seen: Name | None = None, ids: tuple[Name, ...] = ()) -> VaultState:
    """Give the notes, unless they are as they were at the mark `seen`, and say which `ids` were forgotten."""
    caller, now = context.caller, context.clock()
    read_only = bool(context.store.refusal)
    totals = select(func.count(), func.sum(notes.c.revision), func.count().filter(notes.c.expires <= now))
    with context.store.read() as connection:
        mark = str((*connection.execute(totals.where(visible(notes, caller))).one(), read_only))
        every = None if mark == seen else [n.seen_at(now) for n in stored.list_notes(connection, caller)]
        return VaultState(caller.agent, mark, read_only, every, forgotten_notes(connection, ids))


@operation
def take_file(
    context: Context,
    *,
    id: NoteId,
    file: NoteFile,
    version: Count | None,
    link: tuple[Name, ...] = (),
    unlink: tuple[Name, ...] = (),
    restore: bool = False,
    author: Author = "person",
) -> Taken:
    """Take in all of a file's changes since `version`, or none. Taking it again does nothing.

    `link` and `unlink` are the notes that it began or ceased to supersede. `restore` says that the file was
    put back, so that its note should not stay archived.
    """
    # Read first, so that a file which was only saved again needs no right to write.
    with context.store.read() as connection:
        if forgotten_notes(connection, [id]):
            return "forgotten"
        note = stored.find_note(connection, context.caller, id)
        versions = stored.list_versions(connection, id) if note else []
    if note is None:
        with _writing(context, author) as write:
            return _add(write, id, file, link)
    restore = restore and note.status == "archived"
    changes = _changes(versions, file, version, restore)
    if changes is None:
        return "conflict"
    begun, ended = set(link) - set(note.supersedes), set(unlink) & set(note.supersedes)
    if not (changes or begun or ended or restore):
        return "unchanged"
    with _writing(context, author) as write:
        note = write.note(id, note.version)
        if restore:
            note = restore_note(write, note)
        if changes.keys() & {"text", "kind"} and not (begun or ended) and _propose(write, note, changes):
            return "proposed"
        if "path" in changes:
            changes["path"] = _free(write, changes["path"], id)
        for old in sorted(ended):
            restore_note(write, write.note(old))
        edits: dict[str, Any] = {
            name: _CLEARED.get(name) if to is None else to for name, to in changes.items()
        }
        edit_note(write, write.note(id), **edits)
        for old in sorted(begun):
            supersede_note(write, write.note(old), write.note(id))
    return "restored" if restore else "moved" if "path" in changes else "edited"


def _writing(context: Context, author: Author) -> AbstractContextManager[Writing]:
    if context.store.refusal:
        raise InputError("The store is read-only, so this change was not taken in. It stays in the file.")
    return writing(context, author)


def _add(write: Writing, id: str, file: NoteFile, link: tuple[str, ...]) -> Taken:
    if write.connection.scalar(select(notes.c.id).where(notes.c.key == id)):
        raise ConflictError("Its id is taken. Take the `id` out, to add it as a new note.")
    path = _free(write, _placed(file.path), id)
    note = save_note(
        write,
        id=id,
        path=path,
        text=file.text,
        kind=file.kind or ("theme" if path.startswith("themes/") else "fact"),
        supersedes=link[0] if link else None,
        subject=file.subject,
        reasons=file.reasons,
        rejected=file.rejected,
        expires=file.expires,
        task=file.task,
    )
    for old in link[1:]:
        supersede_note(write, write.note(old), note)
    return "proposed" if note.status == "pending" else "added"


def _placed(path: str) -> str:
    """Editors put a new file at the top of the vault."""
    return checked_path(redact(path if is_in_a_layer(path) else f"shared/{path}"))


def _free(write: Writing, path: str, id: str) -> str:
    """An archived note has no file, so it gives up its path. Any other keeps it."""
    for key in set(stored.keys_at(write.connection, path, rivals_of(write.caller))) - {id}:
        rival = stored.find_note(write.connection, write.caller, key)
        if not rival or rival.status != "archived":
            return f"{path[:-3]}-{id[2:]}.md"
        write.revise(rival, replace(rival, path=f"{rival.path[:-3]}-{key[2:]}.md"))
    return path


def _said(note: Note) -> dict[str, Any]:
    """What a file can say of a note, without the differences that saving it again can make."""
    task = note.task
    return {
        "path": note.path,
        "kind": note.kind,
        "text": tidy(note.text),
        "subject": tidy(note.subject or ""),
        "reasons": [*map(tidy, note.reasons)],
        "rejected": [*map(tidy, note.rejected)],
        "expires": note.expires and note.expires.replace(microsecond=0),
        "task": task
        and [tidy(part or "") for part in (task.state, task.next_step, task.holder, *task.blockers)],
    }


def _changes(
    versions: list[Note], file: NoteFile, version: int | None, put_back: bool
) -> dict[str, Any] | None:
    """Return the fields that the file changed, or None if the store changed one of them in another way."""
    note = versions[-1]
    base = next((one for one in versions if one.version == version), note)
    given: dict[str, Any] = {
        name: getattr(file, name) for name in ("kind", "subject", "reasons", "rejected", "expires", "task")
    }
    given = {name: value for name, value in given.items() if value or (file.whole and name != "kind")}
    # A note that has been in a layer is not put into another by a guess.
    is_new = base.version == 1 and base.path.startswith(f"shared/{file.path[:-3]}")
    path = base.path if is_new or file.path == base.path else checked_path(redact(file.path))
    # An edit must not be refused for an expiry that it did not touch.
    expires = given.pop("expires", base.expires)
    typed = replace(cleaned(replace(base, **given, text=file.text, path=path, expires=None)), expires=expires)
    mine, was, now = _said(typed), _said(base), _said(note)
    if any(mine == _said(one) for one in versions if one.version >= (version or 0)):
        return {}
    changed = {name for name in mine if mine[name] not in (was[name], now[name])}
    is_unknown = version != base.version and not put_back and changed - {"path"}
    is_retired = note.status == "archived" and changed and not put_back
    if is_unknown or is_retired or any(was[name] != now[name] for name in changed):
        return None
    return {name: getattr(typed, name) for name in changed}


def _propose(write: Writing, note: Note, changes: dict[str, Any]) -> bool:
    """Where an agent may not edit a note, its edit becomes a note that waits to supersede it."""
    new = replace(note, **changes)
    if note.status != "current" or "path" in changes or not write.needs_approval(note, new):
        return False
    said = {name: getattr(new, name) for name in _said(new).keys() - {"path"}}
    save_note(write, supersedes=note.id, **said)
    return True
