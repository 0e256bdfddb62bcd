"""Take in the entries of another tool's memory, each once.

An entry leaves a mark among the tombstones: a hash of its words. The mark outlives the note and travels in
an export, so the entry is not taken again whatever became of the note.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, select

from backstory.model.ids import NOTE, derived_id
from backstory.model.note_files import Entry, Imported
from backstory.model.note_text import clean
from backstory.model.notes import Evidence, Note
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.validation import Name, Time
from backstory.operations.context import Context, operation
from backstory.operations.remembering import save_note
from backstory.operations.versions import edit_note
from backstory.operations.writing import Writing, writing
from backstory.store.database import in_chunks
from backstory.store.notes import add_evidence, list_notes, row_id
from backstory.store.schema import evidence, notes
from backstory.store.tombstones import MARK, buried, bury, keep_private

_BATCH = 100
_SAME_ENTRY = 0.6
"""The share of their words that two texts have in common if one is the other, changed."""
_COMMON = 50
"""A word in more of a source's entries than this does not tell them apart."""
_STANDS_ALONE = 6
"""The words that make an entry the same under any heading."""


@dataclass(slots=True)
class _Step:
    entry: Entry
    hash: str
    marks: tuple[str, str]
    id: str
    earlier: Note | None = None
    """The note of this entry as it was before it changed."""

    @property
    def text(self) -> str:
        heading, text = self.entry.heading, self.entry.text
        return f"{heading}\n\n{text}" if heading else text


@operation
def import_entries(
    context: Context,
    *,
    source: Name,
    entries: list[Entry],
    project: Name | Place | None = None,
    modified: Time | None = None,
    dry_run: bool = False,
) -> Imported:
    """`entries` are all that the file `source` holds. `modified` dates those that state no date."""
    source = redact(source)
    steps = _steps(context.caller, source, entries, project)
    with context.store.read() as connection:
        due = _due(connection, context.caller, source, steps)
    updated, waiting = sum(bool(step.earlier) for step in due), 0
    added = len(due) - updated
    for batch in () if dry_run else in_chunks(due, _BATCH):
        with writing(context, "agent") as write:
            taken = buried(
                write.connection, [step.marks[0] for step in batch]
            )  # by another import, meanwhile
            for step in batch:
                if step.earlier or step.marks[0] not in taken:
                    note = _take(write, step, source, project, modified)
                    keep_private(write.connection, dict.fromkeys(step.marks, note.id))
                    added -= not step.earlier and note.id != step.id
                    waiting += note.status == "pending"
    return Imported(added, updated, len(entries) - added - updated, waiting)


def _steps(caller: Caller, source: str, entries: list[Entry], project: str | Place | None) -> list[_Step]:
    if isinstance(project, Place):
        project = project.root_commit or project.remote or project.folder or project.name
    steps: dict[str, _Step] = {}
    for given in entries:
        entry = replace(given, text=clean(given.text), heading=clean(given.heading))
        hash = _hash(entry)
        whose = (caller.owner, None if entry.layer == "user" or entry.kind == "profile" else project)
        # A file may move, and a project may come to be known by another name: either mark will do.
        marks = (derived_id(MARK, *whose, hash), derived_id(MARK, caller.owner, "in", source, hash))
        if entry.text:
            steps.setdefault(hash, _Step(entry, hash, marks, derived_id(NOTE, *whose, entry.anchor or hash)))
    return list({step.id: step for step in steps.values()}.values())


def _hash(entry: Entry) -> str:
    """How its lines were wrapped and its bullets drawn is no part of an entry."""
    words = re.sub(r"(?m)^[ \t]*[-*+] ", "", entry.text).split()
    heading = entry.heading if len(words) < _STANDS_ALONE else None
    day = entry.time.date().isoformat() if entry.time and not entry.anchor else None
    return derived_id("", " ".join(words), heading, entry.task.state if entry.task else None, day)


def _due(connection: Connection, caller: Caller, source: str, steps: list[_Step]) -> list[_Step]:
    cites = select(evidence.c.note_id).where(evidence.c.kind == "source", evidence.c.reference == source)
    hashes = {step.hash for step in steps}
    standing = list_notes(connection, caller, notes.c.id.in_(cites))
    held = {_hash_in(note, source) for note in standing}
    steps = [step for step in steps if step.hash not in held]
    gone = buried(connection, [key for step in steps for key in (*step.marks, step.id)]).keys()
    steps = [step for step in steps if not (step.entry.anchor and step.id in gone)]
    for chunk in in_chunks([step for step in steps if step.entry.anchor]):
        own = {n.id: n for n in list_notes(connection, caller, notes.c.key.in_([step.id for step in chunk]))}
        for step in chunk:
            step.earlier = own.get(step.id)
    orphans = [note for note in standing if _hash_in(note, source) not in hashes]
    _pair([step for step in steps if not step.entry.anchor], orphans)
    # An entry that was taken before can only be a change undone, and only to the note that it was.
    left = buried(connection, [_left(step.hash, source, step.earlier) for step in steps if step.earlier])
    return [
        step
        for step in steps
        if (gone.isdisjoint(step.marks) or (step.earlier and _left(step.hash, source, step.earlier) in left))
        and (step.earlier.status in ("current", "pending") if step.earlier else step.id not in gone)
    ]


def _hash_in(note: Note, source: str) -> str | None:
    return next((one.hash for one in note.evidence if (one.kind, one.reference) == ("source", source)), None)


def _left(hash: str | None, source: str, note: Note) -> str:
    return derived_id(MARK, "left", hash, source, note.id)


def _pair(steps: list[_Step], orphans: list[Note]) -> None:
    """Give each entry the note most like it, of those whose own entry has left the source."""
    words = [set(re.findall(r"\w+", note.text.lower())) for note in orphans]
    holders = defaultdict(list)
    for number, its in enumerate(words):
        for word in its:
            holders[word].append(number)
    pairs = []
    for index, step in enumerate(steps):
        own, heading = (
            set(re.findall(r"\w+", text.lower())) for text in (step.entry.text, step.entry.heading)
        )
        near = Counter(n for word in own if len(holders[word]) <= _COMMON for n in holders[word])
        for number, _ in near.most_common(5):
            other, note = words[number] - (heading - own), orphans[number]
            is_another_day = step.entry.time and step.entry.time != note.valid_from and own != other
            share = 2 * len(own & other) / (len(own) + len(other))
            if share >= _SAME_ENTRY and not is_another_day:
                pairs.append((share, index, number))
    paired = set()
    for _, index, number in sorted(pairs, reverse=True):
        if not steps[index].earlier and number not in paired:
            steps[index].earlier = orphans[number]
            paired.add(number)


def _take(
    write: Writing, step: _Step, source: str, project: str | Place | None, modified: Time | None
) -> Note:
    entry, cited = step.entry, [Evidence("source", source, step.hash)]
    bury(write.connection, dict.fromkeys(step.marks, write.now))
    if not step.earlier:
        return save_note(
            write,
            id=step.id,
            text=step.text,
            kind=entry.kind,
            task=entry.task,
            layer=entry.layer,
            project=None if entry.kind == "profile" else project,
            valid_from=min(entry.time or modified or write.now, write.now),
            evidence=cited,
        )
    note = write.note(step.earlier.id)
    left = _left(_hash_in(note, source), source, note)
    bury(write.connection, {left: write.now})
    keep_private(write.connection, {left: note.id})
    own = (evidence.c.note_id == row_id(write.connection, note.id), evidence.c.reference == source)
    write.connection.execute(delete(evidence).where(*own))
    if note.status == "current" and write.needs_approval(note):
        return save_note(write, text=step.text, kind=note.kind, supersedes=note.id, evidence=cited)
    add_evidence(write.connection, row_id(write.connection, note.id), cited)
    task = entry.task and note.task and replace(note.task, state=entry.task.state)
    return edit_note(write, note, text=step.text, task=task)
