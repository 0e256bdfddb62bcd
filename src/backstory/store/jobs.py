"""Leases, which hand a job to one process at a time, also across a server's replicas."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, select, update

from backstory.store.schema.dreams import jobs
from backstory.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class Job:
    holder: str
    cancelled: bool
    progress: dict[str, Any]
    """Counts and fixed names only: `forget` does not reach it."""


def claim(connection: Connection, name: str, holder: str, now: datetime, seconds: float) -> bool:
    """Take a job that is free, whose lease has run out, or that this holder has already."""
    lease = {"holder": holder, "until": now + timedelta(seconds=seconds), "cancelled": False, "progress": {}}
    free = (jobs.c.until <= now) | (jobs.c.holder == holder)
    new = upsert(connection, jobs).values(name=name, **lease)
    taking = new.on_conflict_do_update(index_elements=["name"], set_=lease, where=free)
    return connection.scalar(taking.returning(jobs.c.name)) is not None


def renew(
    connection: Connection,
    name: str,
    holder: str,
    now: datetime,
    seconds: float,
    progress: dict[str, Any] | None = None,
) -> bool:
    """False means stop: the job was cancelled, or another holder has taken it."""
    lease = {"until": now + timedelta(seconds=seconds), "progress": progress or {}}
    held = update(jobs).where(jobs.c.name == name, jobs.c.holder == holder).values(lease)
    return connection.scalar(held.returning(jobs.c.cancelled)) is False


def release(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(jobs).where(jobs.c.name == name, jobs.c.holder == holder))


def cancel(connection: Connection, name: str) -> None:
    """The holder hears of it when it next renews."""
    connection.execute(update(jobs).where(jobs.c.name == name).values(cancelled=True))


def running(connection: Connection, name: str, now: datetime) -> Job | None:
    query = select(jobs.c.holder, jobs.c.cancelled, jobs.c.progress)
    row = connection.execute(query.where(jobs.c.name == name, jobs.c.until > now)).first()
    return Job(*row) if row else None
