"""A server's keys. Only their hashes are kept."""

import hashlib
import secrets
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from backstory.model.access import Change, Grant
from backstory.model.errors import ConflictError, NotFoundError
from backstory.model.scopes import LOCAL_OWNER
from backstory.store.audit import add_change
from backstory.store.schema.access import keys

PREFIX = "bsk_"


@dataclass(frozen=True, slots=True)
class Key:
    grant: Grant
    created: datetime
    revoked: datetime | None

    def state(self, now: datetime) -> str:
        expires = self.grant.expires
        return "revoked" if self.revoked else "expired" if expires and expires <= now else "active"


def new_key_id() -> str:
    return f"k-{secrets.token_hex(6)}"


def add_key(connection: Connection, grant: Grant, now: datetime, by: Grant | None = None) -> str:
    """Return the secret, which cannot be had again."""
    if any(key.grant.name == grant.name and key.state(now) == "active" for key in list_keys(connection)):
        raise ConflictError(
            f"There is a key named {grant.name!r} already. No key was made. Revoke that one, or choose "
            f"another name and give `--owner {grant.owner}`."
        )
    secret = PREFIX + secrets.token_hex(32)
    connection.execute(insert(keys), asdict(grant) | {"hash": hashed(secret), "created": now})
    _log(connection, "create_key", grant, now, by)
    return secret


def revoke_key(connection: Connection, name: str, now: datetime, by: Grant | None = None) -> Key:
    """By its id, or the latest of that name. Revoking it again changes nothing."""
    named = [key for key in list_keys(connection) if name in (key.grant.id, key.grant.name)]
    if not named:
        raise NotFoundError("No key has that name or id. Nothing was revoked. See `backstory keys list`.")
    if (key := named[-1]).revoked:
        return key
    connection.execute(update(keys).where(keys.c.id == key.grant.id).values(revoked=now))
    _log(connection, "revoke_key", key.grant, now, by)
    return replace(key, revoked=now)


def _log(connection: Connection, deed: str, subject: Grant, now: datetime, by: Grant | None) -> None:
    """Without `by`, it was the person whose machine this is."""
    key, owner = (by.id, by.owner) if by else (None, LOCAL_OWNER)
    add_change(connection, Change(now, key, owner, None, deed, (subject.id,)))


def find_key(connection: Connection, secret: str) -> Key | None:
    row = connection.execute(select(keys).where(keys.c.hash == hashed(secret))).first()
    return _key_of(row) if row else None


def key_by_id(connection: Connection, id: str) -> Key:
    return _key_of(connection.execute(select(keys).where(keys.c.id == id)).one())


def list_keys(connection: Connection) -> list[Key]:
    """The oldest first."""
    return [_key_of(row) for row in connection.execute(select(keys).order_by(keys.c.created, keys.c.id))]


def _key_of(row: Row[*tuple[Any, ...]]) -> Key:
    grant = Grant(*(getattr(row, name) for name in Grant.__match_args__))
    return Key(replace(grant, stores=tuple(row.stores)), row.created, row.revoked)


def hashed(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
