"""Write new notes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement

from backstory.model.errors import ConflictError, InputError
from backstory.model.ids import new_note_id
from backstory.model.notes import (
    CLOSED_STATES,
    CORE_KINDS,
    Author,
    Evidence,
    Layer,
    Note,
    NoteKind,
    Task,
    folder_of,
    slug,
)
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.validation import Line, Lines, Name, NoteText, Time
from backstory.operations.conflicts import close_notes
from backstory.operations.context import Context, operation
from backstory.operations.core import said_by_person
from backstory.operations.placing import Scope, chosen_scope, placed_at, require_free, rivals_of, scope_of
from backstory.operations.versions import put_in_force
from backstory.operations.writing import Writing, cleaned, ended_by, index_note, require_replaceable, writing
from backstory.store.claims import note_made_at
from backstory.store.notes import (
    QUOTABLE,
    add_evidence,
    add_note,
    count_notes,
    free_path,
    has_text,
    list_notes,
    row_id,
    state_of,
    true_at,
)
from backstory.store.owners import written_by
from backstory.store.schema import notes

# A date that was written in another time zone may lie this far ahead.
_AHEAD = timedelta(days=1)


@operation
def remember(
    context: Context,
    *,
    text: NoteText,
    kind: NoteKind | None = None,
    project: Name | Place | None = None,
    layer: Layer | None = None,
    supersedes: Name | None = None,
    author: Author = "person",
    subject: Line | None = None,
    reasons: Lines = (),
    rejected: Lines = (),
    expires: Time | None = None,
    valid_from: Time | None = None,
    evidence: tuple[Evidence, ...] = (),
    task: Task | None = None,
    path: Name | None = None,
) -> Note:
    """Save a note. An exact repeat is merged into the note that is there."""
    with writing(context, author) as write:
        note = save_note(
            write,
            text=text,
            kind=kind,
            project=project,
            layer=layer,
            supersedes=supersedes,
            subject=subject,
            reasons=reasons,
            rejected=rejected,
            expires=expires,
            valid_from=valid_from,
            evidence=evidence,
            task=task,
            path=path,
        )
        note_made_at(write.connection, note, project, write.now)
    return replace(note, close=close_notes(context, note)) if note.status != "superseded" else note


def save_note(
    write: Writing,
    *,
    text: str,
    kind: NoteKind | None = None,
    project: str | Place | None = None,
    layer: Layer | None = None,
    supersedes: str | None = None,
    subject: str | None = None,
    reasons: Sequence[str] = (),
    rejected: Sequence[str] = (),
    expires: datetime | None = None,
    valid_from: datetime | None = None,
    evidence: Sequence[Evidence] = (),
    task: Task | None = None,
    path: str | None = None,
    id: str | None = None,
    waits: bool = False,
    merges: bool = True,
    metadata: dict[str, Any] | None = None,
) -> Note:
    """`remember`, as one step of a transaction. If it refuses, it has written no note.

    With `waits` a new note is pending, whoever said its words. Without `merges` a repeat is refused.
    `metadata` must have been redacted.
    """
    connection, caller, now = write.connection, write.caller, write.now
    old = write.note(supersedes) if supersedes else None
    is_plain, kind = not kind, kind or (old.kind if old else "fact")
    if task and kind != "task":
        raise InputError(f"A {kind} has no task state. Nothing was saved. Give it the kind task.")
    if valid_from and valid_from > now + _AHEAD:
        raise InputError("A note cannot hold from a day in the future. Nothing was saved. Save it then.")
    draft = Note(
        *(id or new_note_id(), kind, text, "", "current", None, caller.agent, write.author, 1, now),
        valid_from=min(valid_from or now, now),
        valid_to=None,
        subject=subject or (old.subject if old else None),
        reasons=tuple(reasons),
        rejected=tuple(rejected),
        expires=expires,
        task=task,
        metadata=metadata or {},
        evidence=tuple(
            Evidence(one.kind, redact(one.reference), one.hash and redact(one.hash)) for one in evidence
        ),
    )
    draft = cleaned(draft)
    if path:
        scope, path = placed_at(connection, caller, path, old.project if old else project)
    elif old:
        scope = scope_of(connection, old)
    else:
        scope = chosen_scope(connection, caller, kind, layer, project)
    if old and scope != scope_of(connection, old):
        raise InputError(
            f"{path} and {old.path} differ in scope, so neither replaces the other. Nothing was saved."
        )
    twin = _twin(write, draft, scope, path, old)
    if old and is_plain and not twin:
        twin = _as_first_saved(write, draft, scope, path, old)
    if old and not (twin and twin.id == old.superseded_by):
        require_replaceable(old)
    if twin and not merges:
        raise ConflictError(f"{twin.path} says the same. Nothing was saved.")
    if twin:
        return _merge(
            write, twin, draft, scope, None if old and (old.id == twin.id or old.superseded_by) else old
        )
    if path:
        require_free(connection, caller, path)
    return _add(write, replace(draft, path=path or ""), scope, old, waits)


def _add(write: Writing, note: Note, scope: Scope, old: Note | None, must_wait: bool = False) -> Note:
    connection, caller = write.connection, write.caller
    replaced, successor = write.neighbours(note, scope, old)
    waits = must_wait or write.needs_approval(note, *replaced)
    # A quotation vouches for its own words only: not for retiring a rule, or for what else the agent wrote.
    is_bare = not (note.reasons or note.rejected or write.needs_approval(*replaced))
    quotable = waits and is_bare and note.kind in CORE_KINDS and write.author != "dream"
    if quotable and (said := said_by_person(connection, caller, scope, note.text)):
        note, waits = replace(note, evidence=(*note.evidence, said)), False
    if waits:
        note = replace(note, status="pending", would_supersede=old.id if old else None)
        replaced, successor = [], None
    note = ended_by(note, successor)
    write.require_room(note, scope, replaced)
    if not note.path:
        folder = folder_of(
            scope.layer, note.kind, scope.project.name if scope.project else None, caller.agent
        )
        note = replace(note, path=free_path(connection, folder, slug(note.text), note.id, rivals_of(caller)))
    whose = {"key": note.id, "owner": caller.owner, "agent": caller.agent, "recorded": write.now}
    state = state_of(note)
    if waits and quotable:
        state["details"][QUOTABLE] = True
    add_evidence(connection, add_note(connection, state | scope.columns | whose), note.evidence)
    index_note(connection, note)
    write.link(note, replaced, successor)
    return write.note(note.id)


def _twin(write: Writing, draft: Note, scope: Scope, path: str | None, old: Note | None) -> Note | None:
    """A retired note counts only for the time when it held, so that an old value can come back."""
    alive: ColumnElement[bool] = notes.c.status.in_(["current", "pending"])
    if draft.valid_from < write.now:
        alive |= true_at(draft.valid_from)
    same = (notes.c.kind == draft.kind, has_text(draft.text), alive, *scope.clauses)
    found = list_notes(write.connection, write.caller, *same)
    for twin in sorted(found, key=lambda one: one.status == "pending"):
        differs = (
            (path and path != twin.path)
            or (draft.subject and twin.subject not in (None, draft.subject))
            # Another value may have held in between.
            or (twin.valid_from > draft.valid_from and (draft.subject or twin.subject or twin.supersedes))
            or (twin.expires and twin.expires <= draft.valid_from)
            or (twin.task and twin.task.state in CLOSED_STATES and twin.task != draft.task)
            or (old and twin.status != "current" and twin.would_supersede != old.id)
        )
        if not differs:
            return twin
    return None


def _as_first_saved(write: Writing, draft: Note, scope: Scope, path: str | None, old: Note) -> Note | None:
    """A call that is repeated with `supersedes` saved a fact the first time, as it named no kind."""
    fact = _twin(write, replace(draft, kind="fact"), scope, path, old)
    return fact if fact and fact.status == "current" and not write.needs_approval(fact, draft) else None


def _merge(write: Writing, twin: Note, draft: Note, scope: Scope, old: Note | None) -> Note:
    """A repeat may bring more: reasons, a subject, an earlier start, evidence, or a note to replace."""
    merged = replace(
        twin,
        kind=draft.kind,
        subject=twin.subject or draft.subject,
        reasons=tuple(dict.fromkeys(twin.reasons + draft.reasons)),
        rejected=tuple(dict.fromkeys(twin.rejected + draft.rejected)),
        expires=draft.expires or twin.expires,
        valid_from=min(twin.valid_from, draft.valid_from),
        task=twin.task if twin.task and draft.task == Task() else draft.task,
    )
    if twin.status == "pending" and write.author == "person":
        old = old or write.proposed_for(twin)
        put_in_force(write, twin, merged, scope, old and require_replaceable(old))
    elif twin.status == "pending":
        write.revise(twin, merged)
    elif twin.status == "current" and (merged != twin or old):
        if write.needs_approval(twin, *write.neighbours(merged, scope, old)[0]):
            return _propose(write, replace(merged, id=draft.id, evidence=draft.evidence), scope, old or twin)
        put_in_force(write, twin, merged, scope, old)
    # A note goes with its evidence, so another's that stands by itself is given none.
    is_own = (notes.c.key == twin.id, written_by(notes, write.caller))
    if twin.evidence or count_notes(write.connection, write.caller, *is_own):
        add_evidence(write.connection, row_id(write.connection, twin.id), draft.evidence)
    return write.note(twin.id)


def _propose(write: Writing, note: Note, scope: Scope, old: Note) -> Note:
    same = (notes.c.status == "pending", has_text(note.text), *scope.clauses)
    for waiting in list_notes(write.connection, write.caller, *same):
        if (waiting.would_supersede, waiting.reasons, waiting.rejected) == (
            old.id,
            note.reasons,
            note.rejected,
        ):
            return waiting
    return _add(write, replace(note, path="", author=write.author, valid_from=write.now), scope, old)
