"""One transaction on notes, and the steps that every operation which changes them is made of."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, update

from backstory.model.errors import ConflictError, InputError
from backstory.model.note_text import clean, clean_all, clean_subject
from backstory.model.notes import CORE_KINDS, Author, Note, Task, grounds
from backstory.model.themes import searched_part
from backstory.operations.context import Context
from backstory.operations.core import require_room
from backstory.operations.placing import Scope
from backstory.recall.indexing import embed_all
from backstory.recall.passages import passages_of
from backstory.store import index
from backstory.store import notes as stored
from backstory.store.schema import notes, passages

MAX_SUBJECT = 200
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


class Writing:
    def __init__(self, context: Context, connection: Connection, author: Author) -> None:
        self.context, self.connection, self.author = context, connection, author
        # A user may read shared notes, and must not put their words into one.
        self.caller = replace(context.caller, reads_shared=False)
        # Read under the write lock, so that versions are in the order of their times.
        self.now = context.clock()

    def note(self, id: str, version: int | None = None) -> Note:
        """`version` is the one that the writer read."""
        note = stored.require_note(self.connection, self.caller, id)
        if version is not None and version != note.version:
            raise ConflictError(
                f"{note.path} is at version {note.version}, but you read version {version}. "
                f"Nothing was saved. It is now {note.status}, and says:\n{note.text}"
            )
        return note

    def needs_approval(self, *touched: Note) -> bool:
        guarded = self.caller.policy == "review" or any(note.kind in CORE_KINDS for note in touched)
        return self.author != "person" and guarded

    def require_authority(self, *touched: Note) -> None:
        if self.needs_approval(*touched):
            raise InputError(
                f"Only the person can change {touched[0].id} in this way: rules, the profile and all notes "
                "under the review policy need their word. Nothing was changed. Propose it with `remember` "
                "and `supersedes`, and they can approve it with `backstory review`."
            )

    def require_room(self, note: Note, scope: Scope, replaced: Iterable[Note] = ()) -> None:
        if note.kind in CORE_KINDS and note.seen_at(self.now).status == "current":
            leaving = {note.id, *(old.id for old in replaced)}
            require_room(self.context, self.connection, scope, note.text, leaving, self.now)

    def revise(self, old: Note, new: Note, **columns: Any) -> None:
        """No change makes no version."""
        if columns or stored.state_of(old) != stored.state_of(new):
            stored.revise_note(self.connection, old.id, self.now, **stored.state_of(new), **columns)
        if columns or (old.text, grounds(old)) != (new.text, grounds(new)):
            index_note(self.connection, new)

    def neighbours(self, note: Note, scope: Scope, old: Note | None) -> tuple[list[Note], Note | None]:
        """Return what a note replaces, and, if it arrives late, the note that already came after it."""
        start, replaced = note.valid_from, {old.id: old} if old else {}
        if not note.subject:
            return [*replaced.values()], None
        # What is not backdated comes last, even if the clock has gone back since the others.
        start = _END_OF_TIME if start >= self.now else start
        same = (notes.c.subject == note.subject, notes.c.key != note.id, notes.c.status != "pending")
        later = []
        for peer in stored.list_notes(self.connection, self.caller, *same, *scope.clauses):
            if peer.id in replaced or (peer.valid_to and peer.valid_to <= max(start, peer.valid_from)):
                continue
            if peer.valid_from > start:
                later.append(peer)
            else:
                replaced[peer.id] = peer
                later += [self.note(peer.superseded_by)] if peer.superseded_by else []
        # One that leads back here, or to what this note replaces, would close a cycle.
        later = [one for one in later if {note.id, *replaced}.isdisjoint(self.chain_from(one))]
        return [*replaced.values()], min(later, key=lambda one: one.valid_from, default=None)

    def proposed_for(self, note: Note) -> Note | None:
        """What a pending note would supersede, unless that has been archived or forgotten since."""
        old = stored.find_note(self.connection, self.caller, note.would_supersede or "")
        return old if old and old.status != "archived" else None

    def chain_from(self, note: Note) -> list[str]:
        """Its id, and those of its successors."""
        chain = [note.id]
        while note.superseded_by and note.superseded_by not in chain:
            chain.append((note := self.note(note.superseded_by)).id)
        return chain

    def link(self, new: Note, replaced: Sequence[Note], successor: Note | None = None) -> None:
        """Put a note into its chain. `new` must be stored as `ended_by(new, successor)` gives it."""
        for old in replaced:
            ended = stored.state_of(ended_by(old, new))
            stored.revise_note(self.connection, old.id, self.now, **ended)
            self.point(old, new)
        if successor:
            self.point(new, successor)

    def point(self, old: Note, new: Note) -> None:
        stored.retract_links(self.connection, stored.SUPERSEDES, old.id, self.now)
        id = stored.row_id(self.connection, new.id)
        stored.add_link(self.connection, id, stored.SUPERSEDES, old.id, self.now)


@contextmanager
def writing(context: Context, author: Author) -> Iterator[Writing]:
    """An error undoes every step in it. Afterwards, what was written can be found by its meaning."""
    with context.store.write() as connection:
        yield Writing(context, connection, author)
    embed_all(context.store)


def ended_by(note: Note, successor: Note | None) -> Note:
    if successor is None:
        return note
    return replace(note, status="superseded", valid_to=max(note.valid_from, successor.valid_from))


def index_note(connection: Connection, note: Note) -> None:
    id = stored.row_id(connection, note.id)
    connection.execute(update(notes).where(notes.c.id == id).values(grounds=grounds(note)))
    index.remove_passages(connection, passages.c.note_id == id)
    index.add_passages(connection, "note_id", {id: passages_of(searched_part(note))})


def require_replaceable(old: Note) -> Note:
    if old.superseded_by:
        raise ConflictError(
            f"{old.id} was already superseded by {old.superseded_by}. Nothing was saved. "
            f"Run `backstory show {old.superseded_by}` and supersede that one if it is wrong."
        )
    if old.status != "current":
        raise ConflictError(f"{old.id} is {old.status}, so there is nothing to supersede. Nothing was saved.")
    return old


def cleaned(note: Note) -> Note:
    """Redact and check all that a writer gave."""
    if not (text := clean(note.text)):
        raise InputError("A note needs some text. Nothing was saved.")
    subject = clean_subject(note.subject)
    if len(subject) > MAX_SUBJECT:
        raise InputError(f"A subject is a short key, of at most {MAX_SUBJECT} characters. Nothing was saved.")
    if note.expires and note.expires <= note.valid_from:
        raise InputError(
            f"The note would expire on {note.expires:%Y-%m-%d}, before it holds. Nothing was saved. "
            "Give a later time, or archive it."
        )
    task = (note.task or Task()) if note.kind == "task" else None
    return replace(
        note,
        text=text,
        subject=subject or None,
        reasons=clean_all(note.reasons),
        rejected=clean_all(note.rejected),
        task=task
        and Task(
            task.state, clean(task.next_step) or None, clean_all(task.blockers), clean(task.holder) or None
        ),
    )
