"""A lesson that keeps working may be a rule, and what several projects say may be said once for all."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select

from backstory.dream.claims import Claim, claim_of
from backstory.dream.peers import coming_notes, peers_of, revised_ids
from backstory.dream.prose import sentences
from backstory.dream.step import Snapshot
from backstory.model.changes import Change, Link, dreamed_id
from backstory.model.note_paths import layer_of
from backstory.model.notes import Note
from backstory.store.briefing import muted_ids
from backstory.store.notes import list_versions
from backstory.store.schema import event_subjects, events

SUCCESSES, PROJECTS = 3, 3
# Every session pays for a rule, and for shared context. The core's own cap is held at approval.
LONGEST = 400
_CONVENTIONS = ("rule", "decision", "fact", "lesson")


def rules(snapshot: Snapshot) -> Iterator[Change]:
    for note in _candidates(snapshot):
        if (
            note.kind == "lesson"
            and note.standing > 0
            and (times := _run_of_successes(snapshot, note)) >= SUCCESSES
        ):
            yield Change(
                "add",
                dreamed_id("promotion", "rule", note.id),
                f"The lesson {note.id} worked the last {times} times. It may quote a tool's output, so "
                "read it before you make it a rule.",
                note.evidence,
                kind="rule",
                text=note.text,
                project=note.project,
                layer=layer_of(note.path),
                reasons=note.reasons,
                rejected=note.rejected,
                supersedes=note.id,
                links=(Link("from", note.id),),
                waits=True,
            )


def _candidates(snapshot: Snapshot) -> list[Note]:
    """Not what this dream changes: the proposal would quote its old words."""
    barred = revised_ids(snapshot)
    barred |= muted_ids(snapshot.connection, snapshot.caller) if snapshot.notes else set()
    return [note for note in snapshot.notes if _is_fit(note) and note.id not in barred]


def _is_fit(note: Note) -> bool:
    return note.status == "current" and not note.expires and note.standing >= 0 and len(note.text) <= LONGEST


def _run_of_successes(snapshot: Snapshot, note: Note) -> int:
    """Of its present words. One session counts once, and so does one day's reports from outside any."""
    since = min(one.time for one in list_versions(snapshot.connection, note.id) if one.text == note.text)
    outcomes = (
        select(events.c.amount, events.c.session, events.c.time)
        .join_from(event_subjects, events)
        .where(event_subjects.c.key == note.id, events.c.amount.is_not(None), events.c.time >= since)
    )
    occasions = set()
    for amount, session, time in snapshot.connection.execute(
        outcomes.order_by(events.c.time.desc(), events.c.id.desc())
    ).all():
        if amount < 0:
            break
        occasions.add(session or time.date())
    return len(occasions)


def conventions(snapshot: Snapshot) -> Iterator[Change]:
    coming = coming_notes(snapshot)
    new = [note for note in _candidates(snapshot) + coming if note.kind in _CONVENTIONS and note.project]
    revised = revised_ids(snapshot)
    groups: dict[tuple[Claim, ...], list[Note]] = defaultdict(list)
    for note in peers_of(snapshot, new, _claims, anywhere=True) + coming:
        if note.kind in _CONVENTIONS and _is_fit(note) and note.id not in revised:
            groups[_claims(note.text)].append(note)
    for claims, group in groups.items():
        # A person's or a role's own notes are no project's, so they never come to be shared.
        alike = sorted((note for note in group if note.project), key=lambda note: (note.valid_from, note.id))
        names = sorted({note.project or "" for note in alike})
        if len(names) >= PROJECTS and not any(layer_of(note.path) == "shared" for note in group):
            kinds = {note.kind for note in alike}
            yield Change(
                "add",
                dreamed_id("promotion", "convention", *map(" ".join, claims)),
                f"{len(names)} projects say this: {', '.join(names)}.",
                tuple(dict.fromkeys(one for note in alike for one in note.evidence if one.kind == "turn")),
                kind=kinds.pop() if len(kinds) == 1 else "fact",
                text=alike[0].text,
                layer="shared",
                links=tuple(Link("from", note.id) for note in alike),
                waits=True,
            )


def _claims(text: str) -> tuple[Claim, ...]:
    return tuple(map(claim_of, sentences(text[: LONGEST + 1])))
