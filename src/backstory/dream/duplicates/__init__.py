"""Merge the notes of one scope that say the same."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection

from backstory.dream.claims import Claim
from backstory.dream.dates import with_dates
from backstory.dream.duplicates.merging import merged, opening_of, says_all_of
from backstory.dream.peers import coming_notes, peers_of, revised_ids
from backstory.dream.step import Snapshot, Step
from backstory.model.changes import Change
from backstory.model.note_paths import layer_of
from backstory.model.notes import AUTHORS, Note
from backstory.model.scopes import Caller
from backstory.store.briefing import muted_ids
from backstory.store.notes import find_note, list_versions

# Rules and the profile change only on the person's word, and each task has a state of its own.
_KINDS = ("decision", "fact", "lesson", "reference")
# Notes that only share a title are each compared with each.
_MOST_ALIKE = 100


def propose(snapshot: Snapshot) -> Iterator[Change]:
    taken = revised_ids(snapshot)
    coming = [note for note in coming_notes(snapshot) if note.kind in _KINDS]
    new = [note for note in snapshot.notes if note.kind in _KINDS and note.status == "current"]
    groups: dict[tuple[str, str | None, str, Claim], list[Note]] = defaultdict(list)
    for note in [*peers_of(snapshot, new + coming, opening_of), *coming]:
        # A program finds a note with metadata by its path or its labels, which a merge would lose.
        if note.id not in taken and note.kind in _KINDS and not note.metadata:
            groups[layer_of(note.path), note.project, note.kind, opening_of(note.text)].append(note)
    if alike := [group for group in groups.values() if len(group) > 1]:
        muted = muted_ids(snapshot.connection, snapshot.caller)
        for group in alike:
            newest = sorted(group, key=lambda note: (note.time, note.id))[-_MOST_ALIKE:]
            free = [note for note in newest if note.id not in muted and not _was_restored(snapshot, note)]
            yield from _merges(snapshot, sorted(free, key=_precedence))


def _precedence(note: Note) -> tuple[object, ...]:
    """A dream's own note comes last, since the step that made it may write it afresh."""
    return (
        list(AUTHORS).index(note.author),
        not note.version,
        not note.subject,
        -note.standing,
        note.valid_from,
        note.id,
    )


def _was_restored(snapshot: Snapshot, note: Note) -> bool:
    versions = list_versions(snapshot.connection, note.id) if note.version > 1 else []
    return any(version.status == "superseded" for version in versions)


def _merges(snapshot: Snapshot, notes: list[Note]) -> Iterator[Change]:
    stored = {note.id: note for note in notes}
    left = [with_dates(snapshot.connection, note) for note in notes]
    while left:
        survivor, *others = left
        left, absorbed = [], []
        for other in others:
            if joined := merged(survivor, other):
                survivor = joined
                absorbed.append(other)
            else:
                left.append(other)
        if absorbed and survivor != stored[survivor.id]:
            yield Change(
                "edit",
                survivor.id,
                f"It takes in all that is said in {', '.join(note.id for note in absorbed)}.",
                survivor.evidence,
                survivor.version or None,
                text=survivor.text,
                reasons=survivor.reasons,
                rejected=survivor.rejected,
            )
        for note in absorbed:
            reason = f"It says the same as {survivor.id}, which keeps all its facts."
            yield Change("supersede", note.id, reason, note.evidence, note.version or None, by=survivor.id)


def would_lose_facts(connection: Connection, caller: Caller, change: Change) -> bool:
    """Asked as a merge is applied: its survivor's edit may have been held back, or made stale."""
    note, by = (find_note(connection, caller, id or "") for id in (change.note, change.by))
    return bool(note and by and not says_all_of(with_dates(connection, by), with_dates(connection, note)))


STEP = Step("duplicates", propose)
