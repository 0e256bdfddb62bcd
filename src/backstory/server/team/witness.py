"""What commits together with a request's write: its receipt and its entry in the audit log."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from sqlalchemy import Connection, select

from backstory.model.access import Change
from backstory.model.errors import StoreError
from backstory.model.ids import NOTE
from backstory.server.team import rights
from backstory.server.team.offers import Offer
from backstory.server.team.rights import Seat
from backstory.store import audit, receipts
from backstory.store.database import CHANGES, Store, counter
from backstory.store.owners import find_owned
from backstory.store.schema import notes


class AlreadyDone(Exception):
    """Another attempt at this request has committed."""


@dataclass(frozen=True, slots=True)
class Attempt:
    key: str
    fingerprint: str

    @classmethod
    def of(cls, seat: Seat, idempotency_key: str, operation: str, arguments: Mapping[str, Any]) -> Self:
        # The key as it was given is kept nowhere, so the fingerprint cannot confirm a guess at the text.
        whose = [seat.grant.owner, seat.caller.agent, idempotency_key]
        return cls(_hashed(whose), _hashed([*whose, operation, arguments]))


class Witness:
    """Stands around each write transaction of one request."""

    def __init__(
        self, seat: Seat, operation: str, offer: Offer, named: object, attempt: Attempt | None
    ) -> None:
        """`named` is the request's `id`."""
        self._seat, self._operation, self._offer, self._attempt = seat, operation, offer, attempt
        self._named = named.strip() if isinstance(named, str) and not offer.resumable else None
        self.replies_with_note = False
        self.has_receipt = False
        self.reply: str | None = None
        self.is_read_only = seat.grant.read_only

    @contextmanager
    def around(self, connection: Connection, *, repeatable: bool) -> Iterator[None]:
        if not self._offer.writes:
            yield
            return
        grant, caller, now = self._seat.grant, self._seat.caller, datetime.now(UTC)
        revision = counter(connection, CHANGES)
        named = find_owned(connection, caller, self._named) if self._named and not repeatable else None
        is_first = not repeatable and self._claim(connection, now)
        yield
        # After the operation, whose own errors say more, and before the commit, which a refusal prevents.
        if self._operation == "forget" and not repeatable:
            rights.require_own_to_forget(grant, named)
        elif named:
            rights.require_same_owner(grant, named, find_owned(connection, caller, named.key))
        ids = [*([named.key] if named else []), *audit.written_since(connection, revision)]
        if self._operation in ("forget", "import") and not repeatable:
            ids += audit.erased_since(connection, now)
        if self._offer.audited and (ids or not (repeatable or self._offer.resumable)):
            touched = tuple(dict.fromkeys(ids))
            audit.add_change(
                connection, Change(now, grant.id, grant.owner, caller.agent, self._operation, touched)
            )
        if is_first and self._attempt and self.replies_with_note:
            if note := named.key if named else _saved_note(connection, ids):
                self.reply = json.dumps(note)
                receipts.keep_reply(connection, self._attempt.key, self.reply)
            else:  # it repeated a note that is there, and so may be run again
                receipts.withdraw(connection, self._attempt.key)

    def _claim(self, connection: Connection, now: datetime) -> bool:
        if self._attempt is None or self.has_receipt:
            return False
        self.has_receipt = True
        is_first = receipts.claim(connection, self._attempt.key, self._attempt.fingerprint, now)
        if not (is_first or self._offer.resumable):
            raise AlreadyDone
        return is_first


def _saved_note(connection: Connection, ids: list[str]) -> str | None:
    """Of the notes that saving one has touched, that one: it is new, or has outlived the others."""
    touched = select(notes.c.key).where(notes.c.key.in_([id for id in ids if id.startswith(NOTE)]))
    likeliest = (notes.c.version > 1, notes.c.status == "superseded", notes.c.id.desc())
    key: str | None = connection.scalar(touched.order_by(*likeliest))
    return key


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


_witness: ContextVar[Witness | None] = ContextVar("witness", default=None)


@contextmanager
def witnessed_by(witness: Witness) -> Iterator[None]:
    token = _witness.set(witness)
    try:
        yield
    finally:
        _witness.reset(token)


class WitnessedStore(Store):
    """Finds the request by its thread, since a searcher keeps one store for all callers and caches in it."""

    def __init__(self, store: Store) -> None:
        vars(self).update(vars(store))

    @contextmanager
    def write(self, *, wait: bool = True, repeatable: bool = False) -> Iterator[Connection]:
        witness = _witness.get()
        if witness and witness.is_read_only:
            raise StoreError(rights.READ_ONLY)
        with super().write(wait=wait, repeatable=repeatable) as connection:
            if witness is None:
                yield connection
            else:
                with witness.around(connection, repeatable=repeatable):
                    yield connection
