"""The entity graph, which is a view of history and notes: it is never stale, and holds nothing to forget."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func

from backstory.model import paths
from backstory.model.errors import InputError
from backstory.model.graph import Entity, EntityKind, How, Neighbour, Touch, Touches
from backstory.model.notes import Note, grounds
from backstory.model.projects import Place
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.model.validation import Count, Name, Time
from backstory.operations.context import Context, operation
from backstory.recall.entities import entities_in, file_entity, naming
from backstory.recall.origins import excerpt
from backstory.recall.terms import terms_of
from backstory.store import mentions
from backstory.store.files import notes_citing
from backstory.store.history import list_sessions
from backstory.store.mentions import Mention
from backstory.store.notes import list_notes, true_at
from backstory.store.projects import require_project
from backstory.store.schema import note_versions, notes, sessions, turns

MOST_MENTIONS = 1000
MOST_RELATED = 15
_LONGEST_NAME = 300
_HOW: dict[str, How] = {"edit": "changed", "commit": "changed", "read": "read"}
_Way = tuple[How, Mention]


@operation
def touches(
    context: Context,
    *,
    name: Name,
    project: Name | Place | None = None,
    as_of: Time | None = None,
    known_at: Time | None = None,
    limit: Count = 20,
) -> Touches:
    """List the themes, notes and sessions that touch a file, symbol, service, library or ticket."""
    name = name.strip().strip("`").removesuffix("()").replace("\\", "/").removeprefix("./")
    if not (len(name) <= _LONGEST_NAME and any(map(str.isalnum, name))):
        raise InputError("Name one thing, such as retry.py, charge_card, Redis or PAY-142. For more, search.")
    caller, now, pattern = context.caller, context.clock(), naming(name)
    until = min(filter(None, (as_of, known_at)), default=datetime.max.replace(tzinfo=now.tzinfo))
    with context.store.read() as connection:
        said: list[ColumnElement[bool]] = [turns.c.time <= until]
        noted = [true_at(as_of or known_at or now, note_versions if known_at else notes)]
        if project:
            id = require_project(connection, project).id
            said.append(sessions.c.project_id == id)
            noted.append(func.coalesce(notes.c.project_id, id) == id)
        handled = mentions.file_turns(connection, caller, name, *said, most=MOST_MENTIONS)
        passages = mentions.passages_with(connection, caller, terms_of(name), *said, most=MOST_MENTIONS)
        named = [one for one in passages if pattern.search(one.text)]
        found = _notes(connection, caller, name, [*handled, *named], noted, known_at)
        ways = _ways_by_session(handled, named)
        holding = mentions.notes_including(connection, ways.keys() | found.keys(), known_at or until)
        for theme in list_notes(connection, caller, notes.c.key.in_(holding), *noted, known_at=known_at):
            found.setdefault(theme.id, theme)
        touching = [
            _session_touch(one, ways[one.key])
            for one in list_sessions(connection, caller, sessions.c.key.in_(ways))
        ]
        changing = {
            one.turn if one.form == "commit" else one.session for one in handled if one.form != "read"
        }
        changed_with = mentions.files_changed_in(connection, changing, until)
    beside = _beside(named, list(found.values()), pattern, changed_with)
    of_notes = [_note_touch(note, pattern, holding) for note in found.values()]
    themes, others = (
        [one for one in of_notes if (one.kind == "theme") is wanted] for wanted in (True, False)
    )
    touching.sort(key=lambda one: (one.how == "changed", one.last), reverse=True)
    is_cut = MOST_MENTIONS in (len(handled), len(passages))
    return Touches(
        name,
        "file" if handled else _kind(name, beside),
        themes=tuple(themes[:limit]),
        notes=tuple(others[:limit]),
        sessions=tuple(touching[:limit]),
        related=_related(name, beside),
        more=is_cut or max(map(len, (themes, others, touching))) > limit,
    )


def _notes(
    connection: Connection,
    caller: Caller,
    name: str,
    touching: Sequence[Mention],
    scope: Sequence[ColumnElement[bool]],
    known_at: datetime | None,
) -> dict[str, Note]:
    """Those that name it, then those that rest on it."""
    text = note_versions.c.text if known_at else notes.c.text + notes.c.grounds
    # Databases disagree on the case of other letters, so the pattern has the last word.
    holds = func.lower(text).contains(max(re.split(r"[^ -.0-~]", name), key=len).lower(), autoescape=True)
    citing = notes.c.key.in_(notes_citing(connection, [one.turn for one in touching]))
    by_name, by_evidence = (
        list_notes(connection, caller, which, *scope, limit=MOST_MENTIONS, known_at=known_at)
        for which in (holds, citing | mentions.notes_citing_file(name))
    )
    pattern = naming(name)
    by_name = [note for note in by_name if pattern.search(note.text + grounds(note))]
    return {note.id: note for note in (*by_name, *by_evidence)}


def _note_touch(note: Note, pattern: re.Pattern[str], holding: set[str]) -> Touch:
    text = note.text + grounds(note)
    match = pattern.search(text)
    how: How = "includes" if note.id in holding else "named" if match else "cites"
    shown = (
        text.partition("\n")[0].lstrip("# ")
        if note.kind == "theme"
        else excerpt(text, match[0] if match else "")
    )
    return Touch(note.id, note.kind, how, shown, note.project, note.valid_from, note.time)


def _ways_by_session(handled: Sequence[Mention], named: Sequence[Mention]) -> dict[str, list[_Way]]:
    ways: dict[str, list[_Way]] = defaultdict(list)
    for one in handled:
        ways[one.session].append((_HOW.get(one.form, "named"), one))
    for one in named:
        ways[one.session].append(("named", one))
    return ways


def _session_touch(session: Session, ways: Sequence[_Way]) -> Touch:
    how, latest = max(ways, key=lambda way: (way[0] == "changed", way[0] == "named", way[1].time))
    times = [one.time for _, one in ways]
    return Touch(
        session.key,
        "session",
        how,
        session.title,
        session.project,
        min(times),
        max(times),
        latest.turn,
        session.client,
    )


def _beside(
    named: Sequence[Mention], found: Sequence[Note], pattern: re.Pattern[str], changed: set[tuple[str, str]]
) -> dict[str, set[Entity]]:
    """By session or note, what stands in one paragraph with it, or was changed with it."""
    beside: dict[str, set[Entity]] = defaultdict(set)
    texts = [
        *((one.session, one.text) for one in named),
        *((one.id, one.text + grounds(one)) for one in found if one.kind != "theme"),
    ]
    for key, text in texts:
        for paragraph in filter(pattern.search, text.split("\n\n")):
            beside[key] |= entities_in(paragraph)
    for key, file in changed:
        beside[key].add(file_entity(file))
    return beside


def _is(entity: Entity, name: str) -> bool:
    return paths.ends_with(name.lower(), entity.name.lower())


def _kind(name: str, beside: Mapping[str, set[Entity]]) -> EntityKind | None:
    kinds = Counter(
        one.kind for its in (*beside.values(), entities_in(name)) for one in sorted(its) if _is(one, name)
    )
    return max(kinds, key=kinds.__getitem__, default=None)


def _related(name: str, beside: Mapping[str, set[Entity]]) -> tuple[Neighbour, ...]:
    shared = Counter(one for its in beside.values() for one in its if not _is(one, name))
    # One that met it in a short note says more than one of the fifty files that a session changed.
    weights: dict[Entity, float] = defaultdict(float)
    for its in beside.values():
        for one in its:
            weights[one] += len(its) ** -0.5
    closest = sorted(shared, key=lambda one: (-round(weights[one], 6), one))[:MOST_RELATED]
    return tuple(Neighbour(one.kind, one.name, shared[one]) for one in closest)
