"""Notes that may be about one subject, though nobody linked them. They are shown, never settled."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from backstory.model.errors import ModelError
from backstory.model.notes import CloseNote, Note
from backstory.model.projects import Place
from backstory.model.results import Conflict
from backstory.model.validation import Count, Name
from backstory.operations.context import Context, operation
from backstory.operations.searching import standpoint_in
from backstory.recall import word_vectors
from backstory.recall.changes_of_mind import RELATED, Statement, may_conflict
from backstory.recall.filters import Filters
from backstory.recall.hits import distinct, excerpt
from backstory.recall.passages import PASSAGE_LENGTH
from backstory.recall.searcher import Request
from backstory.recall.vectors import COARSE_TO_NEARNESS, Matrix
from backstory.store import schema
from backstory.store.found import first_passages
from backstory.store.notes import holds, list_notes
from backstory.store.projects import require_project

MOST_CLOSE = 3
MOST_COMPARED = 2000
# A decision does not take the place of a task on the same subject.
_ONLY_BY_THEIR_LIKE = {"task", "theme"}


def close_notes(context: Context, note: Note) -> tuple[CloseNote, ...]:
    """Return the current notes of its project that a new note may replace, the likeliest first."""
    filters = Filters(kind="note", barred=frozenset({note.id, *note.supersedes}))
    standpoint = standpoint_in(context, note.project)
    request = Request(note.text[:PASSAGE_LENGTH], context.caller, context.clock(), standpoint, filters)
    with context.store.read() as connection:
        if (ranked := context.searcher.rank(connection, request)) is None:
            return ()
        close = [
            CloseNote(found.key, excerpt(found, 200))
            for place, found in distinct(connection, ranked, 3 * MOST_CLOSE)
            if ranked.nearness[place] >= RELATED
            and found.project in (note.project, None)
            and found.key != note.id
            and (found.kind == note.kind or not {found.kind, note.kind} & _ONLY_BY_THEIR_LIKE)
        ]
    return tuple(close[:MOST_CLOSE])


@operation
def conflicts(
    context: Context, *, project: Name | Place | None = None, among: Count = MOST_COMPARED
) -> list[Conflict]:
    """List pairs in one scope, `among` the newest current notes, that may contradict each other."""
    table = schema.notes
    with context.store.read() as connection:
        wanted = [holds(context.clock()), table.c.kind.not_in(["task", "theme", "reference"])]
        if project:
            wanted.append(table.c.project_id == require_project(connection, project).id)
        notes = list_notes(connection, context.caller, *wanted, limit=min(among, MOST_COMPARED))
        if not notes:
            return []
        return list(_conflicting(notes, _nearness(context, connection, notes)))


def _nearness(context: Context, connection: Connection, notes: list[Note]) -> Matrix:
    models = context.searcher.models
    try:
        if fine := models.fine():
            first = first_passages(connection, [note.id for note in notes])
            vectors = fine.of_passages(context.store, connection, [first[note.id] for note in notes])
            return fine.scaled(vectors @ vectors.T)
    except ModelError as error:
        models.do_without(error)
    vectors = word_vectors.embed([note.text[:PASSAGE_LENGTH] for note in notes])
    coarse: Matrix = COARSE_TO_NEARNESS * (vectors @ vectors.T)
    return coarse


def _conflicting(notes: list[Note], nearness: Matrix) -> Iterator[Conflict]:
    """Pair each note, given the newest first, with the nearest older one that it may contradict."""
    said = [Statement.of(note.text[:PASSAGE_LENGTH]) for note in notes]
    for new, newer in enumerate(notes):
        related = new + 1 + np.flatnonzero(nearness[new, new + 1 :] >= RELATED)
        for old in related[np.argsort(-nearness[new, related])][: 3 * MOST_CLOSE]:
            older = notes[old]
            named_apart = newer.subject and older.subject and newer.subject != older.subject
            # A dreamed lesson tells of one error, in the same words as all its like.
            are_lessons = newer.author == older.author == "dream" and "lesson" in (newer.kind, older.kind)
            if (
                newer.project == older.project
                and not (named_apart or are_lessons)
                and may_conflict(said[new], said[old], nearness[new, old])
            ):
                yield Conflict(newer, older)
                break
