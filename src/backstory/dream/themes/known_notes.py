"""The notes that may join a theme, as they will be once the earlier steps' changes are applied."""

from collections.abc import Collection
from dataclasses import replace

from backstory.dream.step import Snapshot
from backstory.dream.themes.cues import Cue, ticket_cues, word_cues
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.likeness import Strand
from backstory.model.changes import Change
from backstory.model.notes import CORE_KINDS, Note, folder_of, grounds, slug
from backstory.store import schema
from backstory.store.database import in_chunks
from backstory.store.notes import find_note, free_path, holds, list_notes
from backstory.store.themes import MAY_BE_INCLUDED
from backstory.store.tombstones import buried


class KnownNotes:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        changes = snapshot.proposed
        self._texts = {one.note: one.text for one in changes if one.action == "edit" and one.text}
        self._retired = {one.note for one in changes if one.action in ("archive", "supersede")}
        self._retired |= {one.supersedes for one in changes if one.supersedes and not one.waits}
        adds = [one for one in changes if one.action == "add" and self._may_join(one)]
        self._added = {one.note: self._draft(one) for one in adds}
        self.changed = {*self._added, *self._texts, *self._retired, *(note.id for note in snapshot.notes)}

    def holding(self, ids: Collection[str]) -> list[Note]:
        snapshot, found = self._snapshot, [self._added[id] for id in ids if id in self._added]
        for chunk in in_chunks(sorted(ids)):
            wanted = (schema.notes.c.key.in_(chunk), MAY_BE_INCLUDED, holds(snapshot.now))
            found += list_notes(snapshot.connection, snapshot.caller, *wanted)
        return [
            replace(note, text=self._texts.get(note.id, note.text))
            for note in sorted(found, key=lambda note: note.id)
            if note.id not in self._retired
        ]

    def _may_join(self, change: Change) -> bool:
        connection, caller = self._snapshot.connection, self._snapshot.caller
        is_shared = change.layer in (None, "project", "shared") and not change.path
        waits = change.waits or change.kind in CORE_KINDS
        is_new = not (find_note(connection, caller, change.note) or buried(connection, [change.note]))
        return is_shared and is_new and not waits

    def _draft(self, change: Change) -> Note:
        kind, text, now = change.kind or "fact", change.text or "", self._snapshot.now
        folder = folder_of(
            change.layer or ("project" if change.project else "shared"), kind, change.project, None
        )
        path = free_path(self._snapshot.connection, folder, slug(text), change.note)
        return Note(
            *(change.note, kind, text, path, "current", change.project, None, "dream", 1, now),
            valid_from=change.valid_from or now,
            valid_to=None,
            evidence=change.evidence,
        )


def strand_of(note: Note, index: CueIndex) -> Strand:
    text = (note.text + grounds(note))[:2000]
    cues = word_cues([(text, note.id, 2.0)], note.project) | dict.fromkeys(
        ticket_cues(text, note.project), Cue(1)
    )
    return Strand(note.id, note.id, note.project, note.valid_from, cues, index.rarity)
