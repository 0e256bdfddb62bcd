"""Who changed what, and when. An entry holds ids and never text, so it outlives `forget`."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import Connection, Text, cast, insert, select

from backstory.model.access import Change
from backstory.store.schema import notes, sessions, tombstones
from backstory.store.schema.access import audit

MOST_IDS = 200


def add_change(connection: Connection, change: Change) -> None:
    kept = replace(change, ids=change.ids[:MOST_IDS], more=max(len(change.ids) - MOST_IDS, 0))
    connection.execute(insert(audit), asdict(kept))


def list_changes(
    connection: Connection,
    *,
    owner: str | None = None,
    id: str | None = None,
    since: datetime | None = None,
    limit: int | None = None,
) -> list[Change]:
    """The latest first. `id` is that of what was touched, or of the key that touched it."""
    query = select(*(audit.c[name] for name in Change.__match_args__))
    if owner:
        query = query.where(audit.c.owner == owner)
    if id:
        query = query.where(
            (audit.c.key == id) | cast(audit.c.ids, Text).contains(f'"{id}"', autoescape=True)
        )
    if since:
        query = query.where(audit.c.time >= since)
    rows = connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [replace(Change(*row), ids=tuple(row.ids)) for row in rows]


def written_since(connection: Connection, revision: int) -> Iterable[str]:
    for table in (notes, sessions):
        yield from connection.scalars(
            select(table.c.key).where(table.c.revision > revision).order_by(table.c.revision)
        )


def erased_since(connection: Connection, time: datetime) -> Iterable[str]:
    return connection.scalars(
        select(tombstones.c.key)
        .where(tombstones.c.time >= time, tombstones.c.key.not_like("m-%"))
        .order_by(tombstones.c.key)
    )
