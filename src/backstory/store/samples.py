"""The telling turns of a session, read at one cost however long it is."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import CompoundSelect, Connection, Select, bindparam, case, func, literal, select, union_all

from backstory.model.history import Form, Todo
from backstory.model.results import Session, StoredTurn
from backstory.store.schema import sessions, turns

GAP = "\n[…]\n"
# Unwanted turns, such as subagents', lie among the wanted ones in the index.
_LOOKED_PAST = 300


@dataclass(frozen=True, slots=True)
class Take:
    form: Form | None
    count: int
    length: int
    """Longer text loses its middle, and GAP marks the place."""
    earliest: bool = False
    subagents: bool = False
    containing: str = ""


FIRST_PROMPTS, LATEST_PROMPTS = 40, 110
LAST_TURNS = (Take(None, 3, 4000),)
DIGEST_SAMPLE = (
    *LAST_TURNS,
    Take("prompt", 4, 3000, earliest=True),
    Take("delegation", 1, 3000, earliest=True),
    Take("plan", 1, 1500, earliest=True),
    Take("prompt", 10, 3000),
    Take("reply", 16, 3000),
    Take("todo", 1, 0),
    Take("edit", 20, 0, subagents=True),
    Take("read", 10, 0),
    Take("command", 2, 900),
    Take("command", 5, 1500, containing="git commit"),
)
RESTORE_SAMPLE = (
    *LAST_TURNS,
    Take("prompt", FIRST_PROMPTS, 20_000, earliest=True),
    Take("delegation", 1, 3000, earliest=True),
    Take("plan", 1, 1500, earliest=True),
    Take("prompt", LATEST_PROMPTS, 20_000),
    Take("plan", 1, 12_000),
    Take("reply", 12, 3000),
    Take("todo", 8, 0),
    Take("edit", 50, 0, subagents=True),
    Take("read", 15, 0),
    Take("command", 5, 1500, containing="git commit"),
    Take("command", 70, 900),
)


def sample_turns(connection: Connection, session: Session, sample: tuple[Take, ...]) -> list[StoredTurn]:
    """In the order in which they happened."""
    rows = {row.id: row for row in connection.execute(_statement(sample), {"session": session.key}).all()}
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
    near = turns.alias()
    order = [column if take.earliest else column.desc() for column in (near.c.time, near.c.id)]
    session = select(sessions.c.id).where(sessions.c.key == bindparam("session")).scalar_subquery()
    scope = [near.c.session_id == session, *([near.c.form == take.form] if take.form else [])]
    chosen = select(near.c.id).where(*scope).order_by(*order).limit(take.count)
    if not take.subagents:
        # The index alone finds how far to look, so a session full of unwanted turns costs no more.
        far = select(near.c.time).where(*scope).order_by(*order).offset(take.count + _LOOKED_PAST).limit(1)
        edge = func.coalesce(
            far.correlate(None).scalar_subquery(), literal(2**62 if take.earliest else -(2**62))
        )
        chosen = chosen.where(
            near.c.thread.is_(None), near.c.time <= edge if take.earliest else near.c.time >= edge
        )
    if take.containing:
        chosen = chosen.where(near.c.text.contains(take.containing))
    whole, length, tail = turns.c.text, func.length(turns.c.text), take.length // 3
    ends = func.substr(whole, 1, 2 * tail).concat(GAP).concat(func.substr(whole, length - tail + 1))
    names = ["time", "id", "key", "source_id", "form", "speaker", "thread", "output", "exit_code", "details"]
    text = case((length > take.length, ends), else_=whole).label("text")
    return select(*(turns.c[name] for name in names), text).where(turns.c.id.in_(chosen))
