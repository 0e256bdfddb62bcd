"""The notes that the model's kept findings call for."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select

from backstory.dream.step import Snapshot
from backstory.model.changes import Change, dreamed_id
from backstory.model.notes import Evidence, Note
from backstory.model.results import Session
from backstory.recall.briefs.prose import clipped
from backstory.store.database import among
from backstory.store.notes import find_note
from backstory.store.observations import CLAIM, DIGEST, READ, Observed, observed
from backstory.store.schema import notes, turns


def found_in(snapshot: Snapshot, session: Session, kind: str) -> list[Observed]:
    """Without what is left over from a reading by another model, or with other steering."""
    marks = observed(snapshot.connection, snapshot.caller, READ, keys=[session.key])
    found = observed(snapshot.connection, snapshot.caller, kind, keys=[session.key]) if marks else []
    return [one for one in found if one.data["asked"] == marks[0].data]


def new_claims(snapshot: Snapshot, session: Session) -> Iterator[Change]:
    for claim in found_in(snapshot, session, CLAIM):
        data = claim.data
        id = dreamed_id("language", session.key, data["kind"], data["text"].casefold())
        if _stand(snapshot, data["turns"]) and not among(
            snapshot.connection, select(notes.c.key), notes.c.key, [id]
        ):
            yield Change(
                "add",
                id,
                f"A language model drew it from “{clipped(data['quote'], 200)}”",
                tuple(Evidence("turn", turn) for turn in data["turns"]),
                kind=data["kind"],
                text=data["text"],
                project=session.project,
                layer="project" if session.project else "user",
                reasons=tuple(data["reasons"]),
                rejected=tuple(data["rejected"]),
                valid_from=claim.time,
            )


def search_summary(snapshot: Snapshot, session: Session) -> Iterator[Change]:
    """A note that a search finds by words that the session never used, and that leads to the session."""
    for digest in found_in(snapshot, session, DIGEST):
        cited = list(dict.fromkeys(digest.data["turns"]))
        if not (digest.data["words"] and _stand(snapshot, cited)):
            continue
        text = f"Session {session.key}, on {', '.join(digest.data['words'])}.\n\n{digest.data['text']}"
        id, evidence = dreamed_id("summary", session.key), tuple(Evidence("turn", turn) for turn in cited)
        note = find_note(snapshot.connection, snapshot.caller, id)
        if note is None:
            yield Change(
                "add",
                id,
                "A language model summed the session up, so that other words find it too.",
                evidence,
                kind="reference",
                text=text,
                project=session.project,
                layer="project" if session.project else "user",
                valid_from=session.started,
            )
        elif is_ours(note) and note.text != text:
            yield Change("edit", id, "Its session was read further.", evidence, note.version, text=text)


def is_ours(note: Note) -> bool:
    return note.author == "dream" and note.status == "current"


def _stand(snapshot: Snapshot, ids: Sequence[str]) -> bool:
    """None of these turns has been forgotten."""
    return among(snapshot.connection, select(turns.c.key), turns.c.key, ids) == set(ids)
