"""Failed commands, found again by the signatures of their errors."""

from sqlalchemy import ColumnElement, Connection, insert, select

from backstory.model.results import StoredTurn
from backstory.model.scopes import Caller
from backstory.store.history import list_turns
from backstory.store.schema import failures, sessions, turns
from backstory.store.visibility import visible


def add_signatures(connection: Connection, by_turn: dict[int, list[int]]) -> None:
    if rows := [{"turn_id": id, "signature": one} for id, its in by_turn.items() for one in set(its)]:
        connection.execute(insert(failures), rows)


def failed_with(
    connection: Connection, caller: Caller, signature: int, *conditions: ColumnElement[bool], limit: int
) -> list[StoredTurn]:
    """Return the last `limit` to be stored, the latest first."""
    query = select(failures.c.turn_id).select_from(failures.join(turns).join(sessions))
    query = query.where(failures.c.signature == signature, visible(sessions, caller), *conditions)
    ids = connection.scalars(query.order_by(failures.c.turn_id.desc()).limit(limit)).all()
    return list_turns(connection, caller, turns.c.id.in_(ids)) if ids else []
