"""How far each transcript has been read. This is only a hint: reading again adds nothing twice."""

from dataclasses import asdict
from datetime import datetime

from sqlalchemy import Connection, func, select

from backstory.model.progress import Progress
from backstory.store.schema import sources
from backstory.store.upserts import upsert


def save_progress(connection: Connection, progress: Progress, now: datetime) -> None:
    values = {**asdict(progress), "time": now}
    connection.execute(upsert(connection, sources).values(values).on_conflict_do_update(["key"], set_=values))


def list_progress(connection: Connection, key: str | None = None) -> list[Progress]:
    query = select(*(sources.c[name] for name in Progress.__match_args__)).order_by(sources.c.key)
    return [Progress(*row) for row in connection.execute(query.where(sources.c.key == key) if key else query)]


def last_capture(connection: Connection) -> datetime | None:
    latest: datetime | None = connection.scalar(select(func.max(sources.c.time)))
    return latest
