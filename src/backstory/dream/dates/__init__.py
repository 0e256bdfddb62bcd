"""Turn "yesterday" in a note into the date that it meant."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import Connection

from backstory.dream.dates.phrases import RELATIVE, dated
from backstory.dream.explanations.finding import HEADING
from backstory.dream.peers import coming_notes, revised_ids
from backstory.dream.step import Snapshot, Step
from backstory.model.changes import Change
from backstory.model.notes import Note
from backstory.store.notes import list_versions

# A rule or a profile holds on any day, and a reference is somebody else's page.
_KINDS = ("decision", "fact", "lesson", "task")


def words_of(note: Note) -> str:
    return "\n".join([note.text, *note.reasons, *note.rejected])


def with_dates(connection: Connection, note: Note) -> Note:
    if note.kind not in _KINDS or not RELATIVE.search(words_of(note)):
        return note
    # A quotation under its own date. There "today" mostly means "as the code is now".
    if note.author == "dream" and HEADING.search(note.text):
        return note
    versions = list_versions(connection, note.id) if note.version else [note]

    def written(sentence: str, phrase: str) -> date | None:
        return _day_written(versions, sentence, phrase)

    def rewrite(text: str) -> str:
        return dated(text, written, is_task=note.kind == "task")

    reasons, rejected = tuple(map(rewrite, note.reasons)), tuple(map(rewrite, note.rejected))
    return replace(note, text=rewrite(note.text), reasons=reasons, rejected=rejected)


def _day_written(versions: list[Note], sentence: str, phrase: str) -> date | None:
    """In this machine's time zone: a note keeps none of its own."""
    has_it = [sentence in words_of(version) for version in versions]
    first = has_it.index(True) if any(has_it) else None
    if first is None or not all(has_it[first:]):  # somebody put the words back
        return None
    day = versions[first].time.astimezone().date()
    if first == 0:
        # An imported or backdated note was written at some time before it was recorded.
        return day if versions[0].time - versions[0].valid_from < timedelta(hours=1) else None
    earlier = versions[first - 1]
    if words_of(earlier).lower().count(phrase.lower()) < words_of(versions[first]).lower().count(
        phrase.lower()
    ):
        return day
    # The sentence was reworded around the phrase, which may mean the old day or the new one.
    return day if versions[0].valid_from.astimezone().date() == day else None


def propose(snapshot: Snapshot) -> Iterator[Change]:
    taken = revised_ids(snapshot)
    for note in [*snapshot.notes, *coming_notes(snapshot)]:
        if note.status == "current" and note.id not in taken:
            new = with_dates(snapshot.connection, note)
            if new != note:
                yield Change(
                    "edit",
                    note.id,
                    "It names a time by the day on which it was written, so the date is put in.",
                    version=note.version or None,
                    text=new.text,
                    reasons=new.reasons,
                    rejected=new.rejected,
                )


STEP = Step("dates", propose)
