"""The telling turns of a session, read at one cost however long it is."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import CompoundSelect, Connection, Select, bindparam, case, func, select, union_all

from backstory.model.history import Form, Todo
from backstory.model.results import Session, StoredTurn
from backstory.store.schema import sessions, turns

GAP = "\n[…]\n"
# Subagents' turns lie among the main ones in the index, so only this many are looked past.
_SUBAGENT_TURNS = 300


@dataclass(frozen=True, slots=True)
class Take:
    form: Form | None
    count: int
    length: int
    """Longer text loses its middle, and GAP marks the place."""
    earliest: bool = False
    subagents: bool = False


DIGEST_SAMPLE = (
    Take(None, 3, 4000),
    Take("prompt", 4, 3000, earliest=True),
    Take("delegation", 1, 3000, earliest=True),
    Take("plan", 1, 1500, earliest=True),
    Take("prompt", 10, 3000),
    Take("reply", 24, 3000),
    Take("todo", 1, 0),
    Take("edit", 24, 0, subagents=True),
    Take("read", 10, 0),
    Take("command", 24, 900),
)
RESTORE_SAMPLE = (
    Take(None, 3, 4000),
    Take("prompt", 40, 20_000, earliest=True),
    Take("delegation", 1, 3000, earliest=True),
    Take("plan", 1, 1500, earliest=True),
    Take("prompt", 120, 20_000),
    Take("plan", 1, 12_000),
    Take("reply", 12, 3000),
    Take("todo", 8, 0),
    Take("edit", 50, 0, subagents=True),
    Take("read", 15, 0),
    Take("command", 70, 900),
)


def sample_turns(connection: Connection, session: Session, sample: tuple[Take, ...]) -> list[StoredTurn]:
    """In the order in which they happened."""
    rows = {row.id: row for row in connection.execute(_statement(sample), {"session": session.key})}
    return [
        StoredTurn(
            key,
            source_id,
            session.id,
            session.client,
            session.project,
            form,
            speaker,
            text,
            time,
            thread,
            None,
            None,
            tuple(details.get("files", ())) if details else (),
            output,
            exit_code,
            tuple(Todo(**todo) for todo in details.get("todos", ())) if details else (),
        )
        for time, _, key, source_id, form, speaker, thread, output, exit_code, details, text in sorted(
            rows.values(), key=lambda row: (row[0], row[1])
        )
    ]


@cache
def _statement(sample: tuple[Take, ...]) -> CompoundSelect[*tuple[Any, ...]]:
    return union_all(*map(_part, sample))


def _part(take: Take) -> Select[*tuple[Any, ...]]:
    def in_order(table: Any) -> list[Any]:
        return [column if take.earliest else column.desc() for column in (table.c.time, table.c.id)]

    session = select(sessions.c.id).where(sessions.c.key == bindparam("session")).scalar_subquery()
    near = select(turns.c.id, turns.c.time, turns.c.thread).where(turns.c.session_id == session)
    if take.form:
        near = near.where(turns.c.form == take.form)
    window = near.order_by(*in_order(turns)).limit(take.count + _SUBAGENT_TURNS).subquery()
    chosen = select(window.c.id).order_by(*in_order(window)).limit(take.count)
    if not take.subagents:
        chosen = chosen.where(window.c.thread.is_(None))
    whole, length, tail = turns.c.text, func.length(turns.c.text), take.length // 3
    ends = func.substr(whole, 1, 2 * tail).concat(GAP).concat(func.substr(whole, length - tail + 1))
    names = ["time", "id", "key", "source_id", "form", "speaker", "thread", "output", "exit_code", "details"]
    text = case((length > take.length, ends), else_=whole).label("text")
    return select(*(turns.c[name] for name in names), text).where(turns.c.id.in_(chosen))
