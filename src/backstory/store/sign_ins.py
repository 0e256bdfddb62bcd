"""OAuth clients, codes and tokens, each under its hash."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from backstory.store.keys import hashed
from backstory.store.schema.sign_ins import oauth_clients as clients
from backstory.store.schema.sign_ins import oauth_tokens as tokens

MOST_WAITING = 1000


class Kind(StrEnum):
    """What a secret begins with."""

    CODE = "bsc_"
    ACCESS = "bsa_"
    REFRESH = "bsr_"


LIFETIMES = {
    Kind.CODE: timedelta(minutes=5),
    Kind.ACCESS: timedelta(hours=1),
    Kind.REFRESH: timedelta(days=30),
}


@dataclass(frozen=True, slots=True)
class SignIn:
    """One consent. Its code and all the tokens that follow from it end together."""

    id: str
    client: str
    key: str
    """The id of the key that was given."""
    read_only: bool


@dataclass(frozen=True, slots=True)
class Token:
    sign_in: SignIn
    expires: datetime
    spent: datetime | None
    terms: dict[str, Any]


def add_client(connection: Connection, id: str, registration: dict[str, Any], now: datetime) -> None:
    """Anybody may register, so the oldest that nobody has let in make room."""
    connection.execute(
        insert(clients), {"hash": hashed(id), "registration": registration, "waiting_since": now}
    )
    waiting = select(clients.c.hash).where(clients.c.waiting_since.is_not(None))
    oldest = waiting.order_by(clients.c.waiting_since.desc()).offset(MOST_WAITING)
    connection.execute(delete(clients).where(clients.c.hash.in_(oldest)))


def find_client(connection: Connection, id: str) -> dict[str, Any] | None:
    query = select(clients.c.registration).where(clients.c.hash == hashed(id))
    registration: dict[str, Any] | None = connection.scalar(query)
    return registration


def keep_client(connection: Connection, id: str) -> None:
    connection.execute(update(clients).where(clients.c.hash == hashed(id)).values(waiting_since=None))


def add_token(connection: Connection, kind: Kind, sign_in: SignIn, now: datetime, **terms: Any) -> str:
    """Return the secret, which cannot be had again."""
    connection.execute(delete(tokens).where(tokens.c.expires <= now))
    secret = kind + secrets.token_hex(32)
    whose = {"sign_in": sign_in.id, "client": sign_in.client, "key": sign_in.key}
    what = {"read_only": sign_in.read_only, "expires": now + LIFETIMES[kind], "terms": terms}
    connection.execute(insert(tokens), {"hash": hashed(secret)} | whose | what)
    return secret


def find_token(connection: Connection, kind: Kind, secret: str, now: datetime) -> Token | None:
    """A spent one is found until it expires, so that its second use is noticed."""
    found = select(tokens).where(tokens.c.hash == hashed(secret), tokens.c.expires > now)
    if not secret.startswith(kind) or not (row := connection.execute(found).first()):
        return None
    return Token(SignIn(row.sign_in, row.client, row.key, row.read_only), row.expires, row.spent, row.terms)


def spend(connection: Connection, secret: str, now: datetime) -> None:
    connection.execute(update(tokens).where(tokens.c.hash == hashed(secret)).values(spent=now))


def end(connection: Connection, sign_in: SignIn) -> None:
    connection.execute(delete(tokens).where(tokens.c.sign_in == sign_in.id))
