"""Keep what a framework needs to resume a session, and put the session's messages into history with it."""

import base64
from datetime import datetime
from itertools import count
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from sqlalchemy import Connection, Row, delete, select

from backstory.model import ids
from backstory.model.errors import ConflictError, InputError
from backstory.model.framing import without_injections
from backstory.model.history import USER, Form, SessionSource, Turn
from backstory.model.scopes import Caller
from backstory.model.states import (
    MAX_ID,
    MAX_STEPS,
    MAX_WRITE,
    TOO_LARGE,
    Message,
    Span,
    State,
    Step,
    exactly,
)
from backstory.model.users import USERS
from backstory.model.validation import MAX_TURN, storable, zoned
from backstory.operations.context import Context, operation
from backstory.operations.recording import record_with
from backstory.store import history, states, tombstones
from backstory.store.schema import sessions

Id = Annotated[str, Field(min_length=1, max_length=MAX_ID), BeforeValidator(storable)]

_EMPTY = (sessions.c.turns == 0, ~states.has_state())


def _checked(part: Span | Step) -> Span | Step:
    for name in (part.start if isinstance(part, Span) else part.name, part.end or ""):
        if len(name) > MAX_ID + 1 or storable(name) != name:
            raise ValueError(f"A name must be text without NUL, of at most {MAX_ID} characters")
    if isinstance(part, Span) and not 0 <= (part.last or 0) < 2**31:
        raise ValueError("`last` must be a count")
    return part


@operation
def read_state(
    context: Context,
    *,
    client: Id,
    session: Id | None,
    spans: Annotated[list[Annotated[Span, AfterValidator(_checked)]], Field(max_length=MAX_STEPS)],
    of_users: bool = False,
) -> list[State]:
    """Read the caller's own resumable state, of one session or of each. It comes as it was written.

    `of_users` adds the sessions of the owner's users, unless the caller is itself an agent or a user.
    """
    caller = context.caller
    whose = states.owned_by(caller)
    if of_users and not caller.is_agent:
        whose |= (sessions.c.owner == caller.owner) & sessions.c.agent.startswith(USERS)
    with context.store.read() as connection:
        if session is None:
            listed = select(sessions).where(whose, sessions.c.client == client, states.has_state())
            found = list(connection.execute(listed.order_by(sessions.c.id)))
        else:
            found = list(filter(None, [_live(connection, caller, client, session)]))
        return [
            State(one.source_id, tuple(_encoded(states.entries(connection, one.id, span)) for span in spans))
            for one in found
        ]


@operation
def record_state(
    context: Context,
    *,
    client: Id,
    session: Id,
    steps: Annotated[tuple[Annotated[Step, AfterValidator(_checked)], ...], Field(max_length=MAX_STEPS)] = (),
    messages: Annotated[tuple[Message, ...], Field(max_length=MAX_STEPS)] = (),
) -> None:
    """Take steps on a session's state and add its messages to history: all of it or nothing.

    The state is neither searched nor redacted. The id of a session that was forgotten begins a new one.
    """
    caller, now = context.caller, context.clock()
    values = _decoded(steps)
    with context.store.read() as connection:
        live = _live(connection, caller, client, session)
        key = live.key if live else _next_key(connection, caller, client, session)
    source = SessionSource(client, session, interactive=None if live else False, time=now)

    def take_steps(connection: Connection) -> None:
        still = _live(connection, caller, client, session)
        if (still.key != key) if still else _was_forgotten(connection, key):
            raise ConflictError(f"The session {session!r} was forgotten a moment ago. Nothing was saved.")
        if steps:
            stored = history.open_session(
                connection, key, source, caller=caller, project_id=None, worktree=None, time=now
            )
            for step, value in zip(steps, values, strict=True):
                _take(connection, stored.id, step, value, now)
            connection.execute(delete(sessions).where(sessions.c.id == stored.id, *_EMPTY))

    turns = dict(_turn(caller, source, key, one, now) for one in messages if one.text.strip())
    record_with(context, key, source, turns, take_steps)


def _live(connection: Connection, caller: Caller, client: str, session: str) -> Row[*tuple[Any, ...]] | None:
    """Not by its key, which is another's once an import has given the session a new owner."""
    named = (states.owned_by(caller), sessions.c.client == client, sessions.c.source_id == session)
    return connection.execute(select(sessions).where(*named).order_by(sessions.c.id.desc())).first()


def _next_key(connection: Connection, caller: Caller, client: str, session: str) -> str:
    identity = (caller.owner, caller.agent, caller.audience, client, session)
    keys = (ids.derived_id(ids.SESSION, "state", *identity, str(life)) for life in count())
    return next(key for key in keys if not _was_forgotten(connection, key))


def _was_forgotten(connection: Connection, key: str) -> bool:
    """A session that goes with all of its owner's leaves only the mark of its title."""
    return bool(tombstones.buried(connection, [key, tombstones.title_mark(key)]))


def _turn(caller: Caller, source: SessionSource, key: str, said: Message, now: datetime) -> tuple[str, Turn]:
    """A unique message has one key in every life of its session, so that it stays forgotten."""
    lasting = (caller.owner, caller.agent, caller.audience, source.client, source.source_id)
    try:
        time = zoned(said.time or now)
    except ValueError as error:
        raise InputError(f"{error}. Nothing was saved.") from None
    form: Form = "prompt" if said.speaker == USER else "reply"
    text = without_injections(storable(said.text[:MAX_TURN]))
    turn = Turn(said.id[:MAX_ID], form, said.speaker, text, time)
    return ids.derived_id(ids.TURN, *(lasting if said.is_unique else [key]), said.id), turn


def _take(connection: Connection, session: int, step: Step, value: bytes, now: datetime) -> None:
    if step.action == "delete":
        states.remove(connection, session, Span(step.name, step.end) if step.end else exactly(step.name))
    elif step.action in ("require", "forbid"):
        found = states.entries(connection, session, exactly(step.name)).get(step.name)
        is_there = found is not None and (step.value is None or found == value)
        if is_there != (step.action == "require"):
            raise ConflictError("The session's state has changed since it was read. Nothing was saved.")
    else:
        name = states.next_name(connection, session, step.name) if step.action == "append" else step.name
        states.put(connection, session, name, value, now, replaces=step.action == "put")


def _decoded(steps: tuple[Step, ...]) -> list[bytes]:
    try:
        values = [base64.b64decode(step.value or "", validate=True) for step in steps]
    except ValueError:
        raise InputError("A state's value must be in base 64. Nothing was saved.") from None
    if sum(map(len, values)) > MAX_WRITE:
        raise InputError(TOO_LARGE)
    return values


def _encoded(entries: dict[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(value).decode() for name, value in entries.items()}
