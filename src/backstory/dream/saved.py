"""The notes that may already say what a step has found."""

from collections.abc import Iterable
from typing import get_args

from sqlalchemy import ColumnElement, or_, select

from backstory.dream.peers import MOST_COMPARED, in_project
from backstory.dream.step import Snapshot
from backstory.model.changes import Change
from backstory.model.notes import Evidence, Note, NoteKind
from backstory.store.notes import list_notes
from backstory.store.schema import notes

MOST_EVIDENCE = 30
_MOST_READ = 200
_KINDS = [kind for kind in get_args(NoteKind) if kind != "theme"]


def notes_with(
    snapshot: Snapshot, project: str | None, words: Iterable[str], *conditions: ColumnElement[bool]
) -> list[Note]:
    """Return those of the newest notes of this project, and of none, that hold any of the words.

    Retired ones count too.
    """
    holding = or_(*(notes.c.text.icontains(word, autoescape=True) for word in words))
    return [
        note
        for shelf in dict.fromkeys([project, None])
        for note in list_notes(
            snapshot.connection,
            snapshot.caller,
            *(_newest(snapshot, shelf), holding, *conditions),
            limit=_MOST_READ,
        )
    ]


def _newest(snapshot: Snapshot, project: str | None) -> ColumnElement[bool]:
    """Chosen by the index alone, so that no other note's text is read."""
    its = select(notes.c.id).where(in_project(snapshot, project), notes.c.kind.in_(_KINDS)).correlate(None)
    return notes.c.id.in_(its.order_by(notes.c.id.desc()).limit(MOST_COMPARED))


def citing(turns: Iterable[str]) -> tuple[Evidence, ...]:
    return tuple(Evidence("turn", turn) for turn in dict.fromkeys(turns))[:MOST_EVIDENCE]


def seen_again(note: Note, turns: Iterable[str], sessions: int, reason: str) -> Change | None:
    """Add the new turns to the evidence of a note that is still the dream's own."""
    cited = [one.reference for one in note.evidence if one.kind == "turn"]
    evidence = citing([*cited, *turns])
    if len(evidence) == len(cited) or note.author != "dream" or note.status not in ("current", "pending"):
        return None
    return Change("edit", note.id, reason, evidence, note.version, reasons=(f"Seen in {sessions} sessions.",))
