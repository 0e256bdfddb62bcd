"""Read notes, tasks and themes a page at a time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from backstory.model.notes import CLOSED_STATES, Author, Note, NoteKind, NoteStatus, TaskState
from backstory.model.scopes import Caller
from backstory.model.shelves import Citation, Lane, Members, Outcome, Shelf, Story, ThemeCard, ThemeShelf
from backstory.model.themes import Page
from backstory.model.validation import Count, Line, Name, PageSize
from backstory.operations.context import Context, operation
from backstory.recall.code_checks import labelled
from backstory.store.history import list_sessions
from backstory.store.notes import TASK_STATE, holds, list_notes, require_note
from backstory.store.projects import require_project
from backstory.store.schema import event_subjects, events, links, notes, projects, sessions, turns
from backstory.store.themes import IS_INCLUDED, IS_THEME, including, reaching_into
from backstory.store.visibility import visible

MOST_QUOTES = 8
_QUOTE_LENGTH = 400
_MOST_OUTCOMES = 8
_CHAIN_STEPS = 20
_LANES: tuple[TaskState, ...] = ("open", "doing", "blocked", "done")
# Unlike the time of the last change, this order has an index.
_LAST_TOUCHED = notes.c.revision.desc(), notes.c.id.desc()


@operation
def note_shelf(
    context: Context,
    *,
    kind: NoteKind | None = None,
    status: NoteStatus | Literal["any"] = "current",
    project: Name | None = None,
    author: Author | None = None,
    containing: Line | None = None,
    offset: Count = 0,
    limit: PageSize = 25,
) -> Shelf:
    """List a page of notes, the last touched first. Themes are listed only when asked for by `kind`."""
    caller, now = context.caller, context.clock()
    wanted = [visible(notes, caller), notes.c.kind == kind if kind else ~IS_THEME, *_in_status(status, now)]
    if author:
        wanted.append(notes.c.author == author)
    if containing:
        wanted.append(notes.c.text.icontains(containing, autoescape=True))
    with context.store.read() as connection:
        if project:
            wanted.append(notes.c.project_id == require_project(connection, project).id)
        query = select(notes.c.key).where(*wanted).order_by(*_LAST_TOUCHED)
        keys = connection.scalars(query.offset(offset).limit(limit + 1)).all()
        found = labelled(connection, caller, _in_order(connection, caller, keys[:limit]))
    return Shelf(tuple(note.seen_at(now) for note in found), offset + limit if len(keys) > limit else None)


def _in_status(status: str, now: datetime) -> list[ColumnElement[bool]]:
    if status == "expired":
        return [notes.c.status == "current", ~holds(now)]
    return [] if status == "any" else [holds(now) if status == "current" else notes.c.status == status]


def _in_order(connection: Connection, caller: Caller, keys: Sequence[str]) -> list[Note]:
    found = {note.id: note for note in list_notes(connection, caller, notes.c.key.in_(keys))}
    return [found[key] for key in keys]


@operation
def note_story(context: Context, *, id: Name) -> Story:
    """Show a note with its chain, the turns that it rests on, its outcomes and its themes."""
    caller, now = context.caller, context.clock()
    with context.store.read() as connection:
        [note] = labelled(connection, caller, [require_note(connection, caller, id).seen_at(now)])
        owner = connection.scalar(select(notes.c.owner).where(notes.c.key == note.id))
        about = select(event_subjects.c.event_id).where(event_subjects.c.key == note.id)
        query = select(events.c.time, events.c.amount, events.c.session)
        # With the kind as a plain condition, SQLite would read every outcome in the store.
        query = query.where(events.c.id.in_(about), events.c.kind.concat("") == "outcome")
        rows = connection.execute(query.order_by(events.c.time.desc(), events.c.id.desc()))
        outcomes = [Outcome(time, amount > 0, session is not None) for time, amount, session in rows]
        themes = _in_order(connection, caller, including(connection, caller, [note.id]).get(note.id, []))
        return Story(
            note,
            is_own=owner == caller.owner,
            chain=tuple(one.seen_at(now) for one in _chain(connection, caller, note)),
            quotes=_quotes(connection, caller, note),
            worked=sum(one.worked for one in outcomes),
            failed=sum(not one.worked for one in outcomes),
            outcomes=tuple(outcomes[:_MOST_OUTCOMES]),
            themes={theme.id: Page.read(theme.text).name for theme in themes},
        )


def _chain(connection: Connection, caller: Caller, note: Note) -> list[Note]:
    chain, older = [note], [note]
    while (key := chain[0].superseded_by) and len(chain) <= _CHAIN_STEPS:
        if not (newer := list_notes(connection, caller, notes.c.key == key)):
            break
        chain = newer + chain
    most = len(chain) + _CHAIN_STEPS
    while (keys := [key for one in older for key in one.supersedes]) and len(chain) < most:
        chain += (older := list_notes(connection, caller, notes.c.key.in_(keys), limit=most - len(chain)))
    return chain


def _quotes(connection: Connection, caller: Caller, note: Note) -> tuple[Citation, ...]:
    cited = [one.reference for one in note.evidence if one.kind == "turn"][:1000]
    start = func.substr(turns.c.text, 1, _QUOTE_LENGTH)
    query = select(turns.c.key, turns.c.speaker, turns.c.form, start, turns.c.time).join_from(turns, sessions)
    query = query.where(turns.c.key.in_(cited), visible(sessions, caller))
    return tuple(
        Citation(*row)
        for row in connection.execute(query.order_by(turns.c.time, turns.c.id).limit(MOST_QUOTES))
    )


@operation
def task_board(context: Context, *, project: Name | None = None, limit: PageSize = 8) -> list[Lane]:
    """List the last touched tasks of each state. A project's board has those of no project too."""
    caller = context.caller
    with context.store.read() as connection:
        shelves = [require_project(connection, project).id] if project else select(projects.c.id)
        query = select(notes.c.revision, notes.c.key, TASK_STATE.label("state"))
        query = query.where(visible(notes, caller), notes.c.kind == "task", holds(context.clock()))
        # Each half has the shelf's index.
        both = query.where(notes.c.project_id.is_(None)).union_all(
            query.where(notes.c.project_id.in_(shelves))
        )
        keys: dict[str, list[str]] = defaultdict(list)
        for _, key, state in connection.execute(both.order_by(both.selected_columns.revision.desc(), "key")):
            keys["done" if state in CLOSED_STATES else state].append(key)
        shown = _in_order(connection, caller, [key for its in keys.values() for key in its[:limit]])
    by_key = {note.id: note for note in shown}
    return [Lane(one, len(keys[one]), tuple(by_key[key] for key in keys[one][:limit])) for one in _LANES]


@operation
def theme_shelf(
    context: Context,
    *,
    project: Name | None = None,
    containing: Line | None = None,
    offset: Count = 0,
    limit: PageSize = 18,
) -> ThemeShelf:
    """List a page of themes, the newest first."""
    caller = context.caller
    wanted = [visible(notes, caller), notes.c.project_id.is_(None), IS_THEME, holds(context.clock())]
    if containing:
        wanted.append(notes.c.text.icontains(containing, autoescape=True))
    with context.store.read() as connection:
        if project:
            wanted.append(reaching_into(require_project(connection, project).id))
        query = select(notes.c.id, notes.c.key, notes.c.text, notes.c.recorded).where(*wanted)
        query = query.order_by(notes.c.valid_from.desc(), notes.c.id.desc())
        rows = connection.execute(query.offset(offset).limit(limit + 1)).all()
        its = select(links.c.note_id).where(links.c.note_id.in_([row.id for row in rows]), IS_INCLUDED)
        worked = its.add_columns(projects.c.name, func.count(), func.max(sessions.c.ended))
        worked = worked.join_from(links, sessions, sessions.c.key == links.c.target).outerjoin(projects)
        work = connection.execute(
            worked.where(visible(sessions, caller)).group_by(links.c.note_id, projects.c.name)
        ).all()
        known = its.add_columns(func.count()).join_from(links, notes, notes.c.key == links.c.target)
        known = known.where(visible(notes, caller)).group_by(links.c.note_id)
        counts: dict[int, int] = dict(connection.execute(known).all())
    cards = []
    for row in rows[:limit]:
        page, parts = Page.read(row.text), [part for part in work if part.note_id == row.id]
        cards.append(
            ThemeCard(
                *(row.key, page.name, page.summary),
                projects=tuple(sorted(name for _, name, _, _ in parts if name)),
                sessions=sum(count for _, _, count, _ in parts),
                notes=counts.get(row.id, 0),
                time=max((ended for *_, ended in parts), default=row.recorded),
            )
        )
    return ThemeShelf(tuple(cards), offset + limit if len(rows) > limit else None)


@operation
def theme_members(context: Context, *, id: Name, offset: Count = 0, limit: PageSize = 50) -> Members:
    """List a page of the sessions and notes that a theme includes, the last added first."""
    caller = context.caller
    with context.store.read() as connection:
        theme = require_note(connection, caller, id)
        query = select(links.c.target).join_from(links, notes).where(notes.c.key == theme.id, IS_INCLUDED)
        keys = connection.scalars(query.order_by(links.c.id.desc()).offset(offset).limit(limit + 1)).all()
        return Members(
            tuple(list_sessions(connection, caller, sessions.c.key.in_(keys[:limit]))),
            tuple(list_notes(connection, caller, notes.c.key.in_(keys[:limit]))),
            offset + limit if len(keys) > limit else None,
        )
