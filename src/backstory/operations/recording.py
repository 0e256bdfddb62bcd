"""Put turns into history: redacted, once each, and searchable when the call returns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, WithJsonSchema
from sqlalchemy import Connection, select

from backstory.model import ids
from backstory.model.errors import InputError
from backstory.model.framing import without_injections
from backstory.model.history import SessionSource, Turn
from backstory.model.plain import plain_fields, plain_name, plain_turn
from backstory.model.progress import Progress
from backstory.model.projects import Place
from backstory.model.redaction import redact, redact_diff
from backstory.model.results import Recorded
from backstory.model.scopes import LOCAL_OWNER, Caller
from backstory.model.validation import MAX_NAME, MAX_TURN, Name, storable, zoned
from backstory.operations.context import Context, operation
from backstory.operations.outcomes import count_outcomes
from backstory.operations.reviewing import confirm_quotations
from backstory.operations.upkeep import Pauses, pauses
from backstory.recall.errors_seen import signatures
from backstory.recall.indexing import embed_all
from backstory.recall.passages import turn_passages
from backstory.store import failures, history, index, schema, sources, tombstones
from backstory.store.database import CHANGES, counter, in_chunks
from backstory.store.project_names import lineage
from backstory.store.projects import ensure_project

API = "api"
UNNAMED_SESSION = "unnamed"
# Other writers wait while a batch is stored.
BATCH = 2000
_OWNED = "@"

# Checked by `plain_turn`, which takes more spellings than a schema should promise.
PlainTurn = Annotated[
    Any,
    WithJsonSchema(
        {
            "type": "object",
            "required": ["text"],
            "properties": {
                "text": {"type": "string", "maxLength": MAX_TURN},
                "id": {
                    "type": "string",
                    "description": "Unique in its session. Default: made from its words",
                },
                "session": {"type": "string"},
                "time": {"type": "string", "format": "date-time"},
                "speaker": {"type": "string", "default": "user"},
            },
        }
    ),
]


@dataclass(frozen=True, slots=True)
class _Arrival:
    session_key: str
    source: SessionSource
    turns: dict[str, Turn]


@operation
def record(context: Context, *, turns: list[PlainTurn], project: Name | Place | None = None) -> Recorded:
    """Add turns to history. One that is there already, or was forgotten, is counted as known."""
    return record_from(context, API, turns, project)


def record_from(context: Context, client: str, turns: list[Any], project: str | Place | None) -> Recorded:
    repeats: Counter[tuple[str, str]] = Counter()
    read = [_checked_turn(number, fields, repeats) for number, fields in enumerate(turns, 1)]
    # Programs number their sessions from 1 in every project, so the project is part of the identity.
    scope = (project.remote or project.folder) if isinstance(project, Place) else project
    added = 0
    for batch in in_chunks(read, BATCH):
        by_session: dict[str, list[Turn]] = defaultdict(list)
        for session, turn in batch:
            by_session[session].append(turn)
        arrivals = [
            _arrival(context, SessionSource(client, id), its, scope) for id, its in by_session.items()
        ]
        added += _store(context, arrivals, project)
    embed_all(context.store)
    context.searcher.models.fetch()
    return Recorded(added, len(read) - added)


def record_with(
    context: Context,
    key: str,
    source: SessionSource,
    turns: dict[str, Turn],
    first: Callable[[Connection], None],
) -> None:
    """Add turns, by their keys, in one transaction with whatever `first` writes."""
    if not turns:
        with context.store.write() as connection:
            first(connection)
    elif _store(context, [_Arrival(key, source, turns)], None, first=first):
        embed_all(context.store)
        context.searcher.models.fetch()


def _storable_source(source: SessionSource) -> SessionSource:
    return replace(source, time=zoned(source.time)) if source.time else source


def _storable_turn(turn: Turn) -> Turn:
    if abs(turn.exit_code or 0) >= 2**63:
        turn = replace(turn, exit_code=1)
    time = turn.time and zoned(turn.time)
    return turn if time is turn.time else replace(turn, time=time)


@operation
def capture(
    context: Context,
    *,
    session: Annotated[SessionSource, AfterValidator(_storable_source)] | None,
    turns: list[Annotated[Turn, AfterValidator(_storable_turn)]],
    project: Name | Place | None = None,
    progress: Progress | None = None,
) -> Recorded:
    """Store a piece of a transcript, searchable by words. `embed` adds meaning."""
    arrivals = []
    if progress:
        progress = replace(progress, key=_bookmarks_of(context.caller) + progress.key)
    if session is not None:
        arrival = _arrival(context, session, turns, session.project)
        with context.pauses_in.read() as connection:
            paused = pauses(connection, context.caller)
        if heard := _outside(paused, arrival, context.clock()):
            arrivals = [heard]
            _complete_edits(context, heard)
    added = _store(context, arrivals, project, progress)
    for arrival in arrivals if added else ():
        if ran := [turn.time for turn in arrival.turns.values() if turn.form == "command" and turn.time]:
            count_outcomes(context, arrival.session_key, arrival.source, since=min(ran))
        if asked := [
            (turn.time, turn.text) for turn in arrival.turns.values() if turn.form == "prompt" and turn.time
        ]:
            confirm_quotations(context, asked)
    return Recorded(added, len(turns) - added)


def _outside(paused: Pauses, arrival: _Arrival, now: datetime) -> _Arrival | None:
    """Leave out what was said in a pause, and the title and summaries that a client may have made of it."""
    if not paused.switches:
        return arrival
    times = [turn.time or now for turn in arrival.turns.values()]
    began = min([arrival.source.time or now, *times])
    heard = {
        key: paused.blanked(turn, began, now)
        for key, turn in arrival.turns.items()
        if not paused.cover(turn.time)
    }
    if not heard and (times or paused.cover(began)):
        return None
    title = None if paused.fall_between(began, max(times, default=now)) else arrival.source.title
    return _Arrival(arrival.session_key, replace(arrival.source, title=title), heard)


def _complete_edits(context: Context, arrival: _Arrival) -> None:
    """Give their diffs to the edits that an older reader stored without one."""
    if not (offered := {key: turn.diff for key, turn in arrival.turns.items() if turn.diff}):
        return
    with context.store.read() as connection:
        lacking = history.edits_without_diff(connection, arrival.session_key, offered)
    if diffs := {key: redact_diff(offered[key]) for key in lacking}:
        with context.store.write() as connection:
            history.add_diffs(connection, diffs)


@operation
def progress(context: Context, *, key: Name | None = None) -> list[Progress]:
    """Say how far one transcript, or each, has been read."""
    own = _bookmarks_of(context.caller)
    with context.store.read() as connection:
        saved = sources.list_progress(connection, key and own + key)
    if not own:
        return [one for one in saved if not one.key.startswith(_OWNED)]
    return [replace(one, key=one.key.removeprefix(own)) for one in saved if one.key.startswith(own)]


def _bookmarks_of(caller: Caller) -> str:
    """Two people's machines may have a transcript or a repository at the same path."""
    whose = (caller.owner, *caller.apart)
    return "" if whose == (LOCAL_OWNER,) else ids.derived_id(_OWNED, *whose)


def _checked_turn(number: int, fields: Any, repeats: Counter[tuple[str, str]]) -> tuple[str, Turn]:
    try:
        session, turn = plain_turn(fields)
        if len(turn.text) > MAX_TURN:
            raise InputError(f"Its text is over the limit of {MAX_TURN:,} characters. Split it.")
        if max(len(session or ""), len(turn.source_id), len(turn.speaker)) > MAX_NAME:
            raise InputError(f"An id or a speaker is over the limit of {MAX_NAME:,} characters.")
    except InputError as error:
        raise InputError(f"Turn {number}: {error} Nothing was recorded.") from None
    session, source_id = session or UNNAMED_SESSION, turn.source_id
    if plain_name(plain_fields(fields), "id") is None:
        # The id was made from the words, so only a count tells one "yes" from the next.
        repeats[session, source_id] += 1
        if (count := repeats[session, source_id]) > 1:
            source_id += f"-{count}"
    return session, replace(turn, source_id=source_id, text=without_injections(turn.text))


def _arrival(context: Context, source: SessionSource, turns: Sequence[Turn], scope: str | None) -> _Arrival:
    owner, time = context.caller.owner, source.time or context.clock()
    if context.caller.is_agent:
        source = replace(source, interactive=False)
    session_key = _session_key(context, source, scope)
    keyed: dict[str, Turn] = {}
    for turn in turns:
        time = turn.time or time
        identity = (owner, source.client, turn.copy_id) if turn.copy_id else (session_key, turn.source_id)
        keyed.setdefault(ids.derived_id(ids.TURN, *identity), turn if turn.time else replace(turn, time=time))
    return _Arrival(session_key, source, keyed)


def _session_key(context: Context, source: SessionSource, scope: str | None) -> str:
    """A session keeps the key that it got under an earlier or later name of its project."""

    caller = context.caller

    def key(name: str | None) -> str:
        return ids.derived_id(ids.SESSION, caller.owner, source.client, name, source.source_id, *caller.apart)

    if scope is None:
        return key(None)
    with context.store.read() as connection:
        keys = [key(name) for name in lineage(connection, scope)]
        if len(keys) == 1:
            return keys[0]
        stored = select(schema.sessions.c.key).where(schema.sessions.c.key.in_(keys))
        known = {*connection.scalars(stored), *tombstones.buried(connection, keys)}
    return next((one for one in keys if one in known), keys[0])


def _store(
    context: Context,
    arrivals: list[_Arrival],
    project: str | Place | None,
    progress: Progress | None = None,
    first: Callable[[Connection], None] | None = None,
) -> int:
    # Redacting and cutting are the slow parts, so they skip what is known and happen outside the lock.
    with context.store.read() as connection:
        revision = counter(connection, CHANGES)
        arrivals, due = _admitted(connection, context, arrivals, project)
    arrivals = _redacted(arrivals)
    passages = {key: turn_passages(turn) for arrival in arrivals for key, turn in arrival.turns.items()}
    errors = {key: signatures(turn) for arrival in arrivals for key, turn in arrival.turns.items()}
    now = context.clock()
    # A transcript's bookmark commits with its turns, so if they are lost it is read again.
    with context.store.write(repeatable=progress is not None) as connection:
        if first:
            first(connection)
        tombstones.bury(connection, dict.fromkeys(due, now))
        if counter(connection, CHANGES) != revision:
            arrivals, _ = _admitted(connection, context, arrivals, project)
        project_id = ensure_project(connection, project).id if project and arrivals else None
        worktree = project.worktree if isinstance(project, Place) else None
        stored: dict[str, int] = {}
        for arrival in arrivals:
            stored |= _append(connection, context, arrival, project_id, worktree, now)
        index.add_passages(connection, "turn_id", {id: passages[key] for key, id in stored.items()})
        failures.add_signatures(connection, {id: errors[key] for key, id in stored.items()})
        if progress:
            sources.save_progress(connection, progress, now)
    return len(stored)


def _append(
    connection: Connection,
    context: Context,
    arrival: _Arrival,
    project_id: int | None,
    worktree: str | None,
    now: datetime,
) -> dict[str, int]:
    session = history.open_session(
        connection,
        arrival.session_key,
        arrival.source,
        caller=context.caller,
        project_id=project_id,
        worktree=worktree,
        time=arrival.source.time or now,
    )
    if not arrival.turns:
        return {}
    return dict(zip(arrival.turns, history.append_turns(connection, session, arrival.turns), strict=True))


def _admitted(
    connection: Connection, context: Context, arrivals: list[_Arrival], project: str | Place | None
) -> tuple[list[_Arrival], set[str]]:
    """Leave out what is known or was forgotten. Return the rest, and the tombstones that are now due."""
    horizon = tombstones.horizon(connection, context.caller.owner, project)
    dated = tombstones.dating(horizon, context.clock)
    times = {one.session_key: {key: dated(turn.time) for key, turn in one.turns.items()} for one in arrivals}
    sifted = tombstones.sift(connection, times, horizon)
    admitted = []
    for one in arrivals:
        new = {key: turn for key, turn in one.turns.items() if key in sifted.new}
        is_old = bool(horizon and one.source.time and one.source.time < horizon)
        if not (is_old or one.session_key in sifted.untitled):
            admitted.append(replace(one, turns=new))
        elif new:
            admitted.append(_Arrival(one.session_key, replace(one.source, title=None), new))
    return admitted, sifted.due


def _redacted(arrivals: list[_Arrival]) -> list[_Arrival]:
    texts = {text for arrival in arrivals for text in _said_in(arrival) if text}
    clean = {"": ""} | {text: redact(text) for text in texts}

    def redacted(turn: Turn) -> Turn:
        return replace(
            turn,
            source_id=storable(turn.source_id),
            thread=storable(turn.thread),
            model=storable(turn.model),
            text=clean[turn.text],
            output=clean[turn.output],
            speaker=clean[turn.speaker],
            branch=turn.branch and clean[turn.branch],
            files=tuple(clean[path] for path in turn.files),
            todos=tuple(replace(todo, text=clean[todo.text]) for todo in turn.todos),
            diff=turn.diff and redact_diff(turn.diff),
        )

    return [
        _Arrival(
            arrival.session_key,
            replace(
                arrival.source,
                source_id=storable(arrival.source.source_id),
                parent=storable(arrival.source.parent),
                folder=storable(arrival.source.folder),
                title=arrival.source.title and clean[arrival.source.title],
            ),
            {key: redacted(turn) for key, turn in arrival.turns.items()},
        )
        for arrival in arrivals
    ]


def _said_in(arrival: _Arrival) -> Iterator[str | None]:
    yield arrival.source.title
    for turn in arrival.turns.values():
        yield from (turn.text, turn.output, turn.speaker, turn.branch, *turn.files)
        yield from (todo.text for todo in turn.todos)
