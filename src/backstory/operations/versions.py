"""Change, retire and bring back notes. Every change is a version, and none destroys anything."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from difflib import unified_diff
from typing import Any, Literal

from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.notes import AUDIENCES, Author, Note, NoteKind, Task, grounds
from backstory.model.validation import Count, Line, Lines, Name, NoteText, Time
from backstory.operations.context import Context, operation
from backstory.operations.placing import Scope, placed_at, require_free, scope_of
from backstory.operations.writing import Writing, cleaned, ended_by, require_replaceable, writing
from backstory.store.notes import SUPERSEDES, list_versions, require_note, retract_links

_CONTENT = ("text", "kind", "author", "subject", "reasons", "rejected", "expires", "task", "metadata")


@operation
def edit(
    context: Context,
    *,
    id: Name,
    version: Count | None = None,
    author: Author = "person",
    text: NoteText | None = None,
    kind: NoteKind | None = None,
    path: Name | None = None,
    subject: Line | None = None,
    reasons: Lines | None = None,
    rejected: Lines | None = None,
    expires: Literal["never"] | Time | None = None,
    task: Task | None = None,
) -> Note:
    """Correct a note. None keeps a field; "", [] and "never" clear it. `version` is the one read."""
    with writing(context, author) as write:
        return edit_note(
            write,
            write.note(id, version),
            text=text,
            kind=kind,
            path=path,
            subject=subject,
            reasons=reasons,
            rejected=rejected,
            expires=expires,
            task=task,
        )


@operation
def archive(context: Context, *, id: Name, version: Count | None = None, author: Author = "person") -> Note:
    """Retire a note that has no successor. `version` is the one read."""
    with writing(context, author) as write:
        return archive_note(write, write.note(id, version))


@operation
def restore(context: Context, *, id: Name, version: Count | None = None, author: Author = "person") -> Note:
    """Make a note current again, and with `version` bring back what that version said."""
    with writing(context, author) as write:
        return restore_note(write, write.note(id), version)


@operation
def supersede(
    context: Context, *, id: Name, by: Name, version: Count | None = None, author: Author = "person"
) -> Note:
    """Retire a note in favour of one that is there. Return the retired one."""
    with writing(context, author) as write:
        return supersede_note(write, write.note(id, version), write.note(by))


@operation
def history(context: Context, *, id: Name) -> list[Note]:
    """List a note's versions, the oldest first."""
    with context.store.read() as connection:
        return list_versions(connection, require_note(connection, context.caller, id).id)


@operation
def diff(context: Context, *, id: Name, old: Count | None = None, new: Count | None = None) -> str:
    """Return a unified diff of two versions, by default of the last two; "" if they say the same."""
    versions = history(context, id=id)
    after = versions[-1] if new is None else _numbered(versions, new)
    before = _numbered(versions, max(after.version - 1, 1) if old is None else old)
    names = (f"version {before.version}", f"version {after.version}")
    return "\n".join(unified_diff(_lines(before), _lines(after), *names, lineterm=""))


def _numbered(versions: list[Note], number: int) -> Note:
    if found := next((one for one in versions if one.version == number), None):
        return found
    raise NotFoundError(f"{versions[-1].id} has no version {number}. Its last is {versions[-1].version}.")


def _lines(note: Note) -> list[str]:
    named = ("kind", "path", "status", "subject", "valid_from", "valid_to", "expires", "superseded_by")
    fields = {name: getattr(note, name) for name in named} | (asdict(note.task) if note.task else {})
    fields["blockers"] = "; ".join(fields.get("blockers", ()))
    head = [f"{name}: {value}" for name, value in fields.items() if value]
    return [*head, "", *(note.text + grounds(note)).splitlines()]


def edit_note(
    write: Writing,
    note: Note,
    *,
    text: str | None = None,
    kind: NoteKind | None = None,
    path: str | None = None,
    subject: str | None = None,
    reasons: Sequence[str] | None = None,
    rejected: Sequence[str] | None = None,
    expires: Literal["never"] | datetime | None = None,
    task: Task | None = None,
    metadata: dict[str, Any] | None = None,
) -> Note:
    if task and (kind or note.kind) != "task":
        raise InputError(f"{note.id} is no task, so it has no task state. Nothing was changed.")
    given: dict[str, Any] = {"text": text, "kind": kind, "subject": subject, "task": task}
    given |= {"reasons": reasons, "rejected": rejected, "expires": expires, "metadata": metadata}
    changes = {name: value for name, value in given.items() if value is not None}
    if expires == "never":
        changes["expires"] = None
    new = cleaned(replace(note, **changes))
    if (new.text, new.reasons, new.rejected) != (note.text, note.reasons, note.rejected):
        new = replace(new, author=write.author)
    scope = scope_of(write.connection, note)
    moved: dict[str, Any] = {}
    if path and path != note.path:
        scope, path, moved = _move(write, note, scope, path)
        new = replace(new, path=path)
    if new == note:
        return note
    takes_subject = note.status == "current" and (moved or new.subject != note.subject)
    replaced, successor = write.neighbours(new, scope, None) if takes_subject else ([], None)
    # Work on a task goes on under any policy. A proposal is the agents' to change, until it is settled.
    is_progress = replace(new, task=note.task) == note
    if not is_progress and note.status != "pending":
        write.require_authority(note, new, *replaced)
    write.require_room(new := ended_by(new, successor), scope, replaced)
    write.revise(note, new, **moved)
    write.link(new, replaced, successor)
    return write.note(note.id)


def _move(write: Writing, note: Note, was: Scope, path: str) -> tuple[Scope, str, dict[str, Any]]:
    """Return the new scope and path, and the columns that change with the scope."""
    caller = write.caller
    scope, path = placed_at(write.connection, caller, path, note.project)
    require_free(write.connection, caller, path, but=note.id)
    if scope == was:
        return scope, path, {}
    if (note.supersedes or note.superseded_by or note.would_supersede) and AUDIENCES[
        scope.layer
    ] != AUDIENCES[was.layer]:
        raise InputError(
            f"{note.id} is part of a chain, whose notes must all have the same readers. Nothing was "
            f"changed. Save a new note at {path}, and archive this one."
        )
    return scope, path, scope.columns | {"owner": caller.owner, "agent": caller.agent}


def archive_note(write: Writing, note: Note) -> Note:
    if note.status in ("archived", "superseded"):
        return note
    if note.status != "pending":
        write.require_authority(note)
    # A proposal that is turned down was never true.
    end = note.valid_from if note.status == "pending" else max(write.now, note.valid_from)
    write.revise(note, replace(note, status="archived", valid_to=end, would_supersede=None))
    return write.note(note.id)


def restore_note(write: Writing, note: Note, version: int | None = None) -> Note:
    """What superseded the note stays as it is: undoing one retirement must not make another."""
    new = note
    if version is not None:
        earlier = _numbered(list_versions(write.connection, note.id), version)
        new = replace(note, **{name: getattr(earlier, name) for name in _CONTENT})
    if note.status == "pending" and version is None:
        raise InputError(f"{note.id} is not retired: it waits. Run `backstory review --approve {note.id}`.")
    if note.status != "pending":
        expires = new.expires if new.expires and new.expires > write.now else None
        new = replace(new, status="current", valid_to=None, expires=expires)
    if new != note:
        write.require_authority(note, new)
        write.require_room(new, scope_of(write.connection, note))
        retract_links(write.connection, SUPERSEDES, note.id, write.now)
        write.revise(note, new)
    return write.note(note.id)


def supersede_note(write: Writing, note: Note, by: Note) -> Note:
    if note.superseded_by == by.id:
        return note
    if note.id in (chain := write.chain_from(by)):
        raise InputError(
            f"That would make a cycle: {' → '.join([note.id, *chain[: chain.index(note.id) + 1]])}. Nothing "
            f"was changed. To make a superseded note current again, run `backstory restore {by.id}`."
        )
    require_replaceable(note)
    if by.status in ("pending", "archived"):
        raise ConflictError(f"{by.id} is {by.status}, so it can replace nothing. Nothing was changed.")
    if scope_of(write.connection, note) != scope_of(write.connection, by):
        raise InputError(
            f"{by.path} and {note.path} differ in scope, so neither replaces the other. "
            "Nothing was changed. Archive the one that no longer holds."
        )
    write.require_authority(note, by)
    write.link(_taking_over(write, by, note), [note])
    return write.note(note.id)


def put_in_force(write: Writing, note: Note, new: Note, scope: Scope, old: Note | None) -> None:
    """Make a stored note current as `new`, in the place of `old` and of its subject's earlier value."""
    new = replace(new, status="current", would_supersede=None)
    replaced, successor = write.neighbours(new, scope, old)
    write.require_room(new := ended_by(new, successor), scope, replaced)
    write.revise(note, new)
    write.link(new, [one for one in replaced if one != old], successor)
    if old:
        write.link(_taking_over(write, new, old), [old])


def _taking_over(write: Writing, new: Note, old: Note) -> Note:
    """Where the successor is the older of the two, both held side by side until now."""
    return new if new.valid_from >= old.valid_from else replace(new, valid_from=write.now)
