"""Proof that a request was carried out, so that its retry is not."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, select, update

from backstory.store.schema.access import receipts
from backstory.store.upserts import upsert

KEPT_FOR = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class Receipt:
    fingerprint: str
    reply: str | None


def claim(connection: Connection, key: str, fingerprint: str, now: datetime) -> bool:
    """False if another attempt has committed one."""
    row = upsert(connection, receipts).values(key=key, fingerprint=fingerprint, time=now)
    return connection.scalar(row.on_conflict_do_nothing().returning(receipts.c.key)) is not None


def find_receipt(connection: Connection, key: str) -> Receipt | None:
    row = connection.execute(
        select(receipts.c.fingerprint, receipts.c.reply).where(receipts.c.key == key)
    ).first()
    return Receipt(*row) if row else None


def keep_reply(connection: Connection, key: str, reply: str) -> None:
    connection.execute(update(receipts).where(receipts.c.key == key).values(reply=reply))


def withdraw(connection: Connection, key: str) -> None:
    connection.execute(delete(receipts).where(receipts.c.key == key))


def drop_old(connection: Connection, now: datetime) -> None:
    connection.execute(delete(receipts).where(receipts.c.time < now - KEPT_FOR))
