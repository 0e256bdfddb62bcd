"""Run an operation for a key: only what is offered to it, a write only once, and no path in the reply."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, cast

from backstory.model.errors import NotFoundError, StoreError
from backstory.model.results import Forgotten, Merged, Status
from backstory.operations import perform
from backstory.operations.context import OPERATIONS, Context
from backstory.server.team import limits, rights
from backstory.server.team.faults import Refusal, told
from backstory.server.team.offers import OFFERS, Offer
from backstory.server.team.retries import once
from backstory.server.team.rights import Seat
from backstory.server.team.team import Team
from backstory.server.team.witness import Attempt, Witness, witnessed_by

T = TypeVar("T")

_WITHOUT_MODEL = "The server does without its embedding model for now, so search goes by words."


class Calls:
    """The transport of one request."""

    def __init__(self, team: Team, seat: Seat, idempotency_key: str | None = None) -> None:
        self._team, self.seat, self._idempotency_key = team, seat, idempotency_key

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        if (offer := OFFERS.get(operation)) is None:
            raise NotFoundError(f"This server offers no operation {operation[:80]!r}. See /openapi.json.")
        with self.admitted(operation, offer) as context:
            arguments = limits.bounded(operation, arguments, self._team.settings.server)
            if self.seat.grant.role and "author" in _parameters(operation):
                arguments["author"] = "agent"

            def run() -> Any:
                return self.discreet(operation, perform(operation, context, arguments))

            given = self._idempotency_key if offer.writes else None
            attempt = Attempt.of(self.seat, given, operation, arguments) if given else None
            witness = Witness(self.seat, operation, offer, arguments.get("id"), attempt)
            if attempt:
                return cast(T, once(context, operation, attempt, witness, run))
            with witnessed_by(witness):
                return cast(T, run())

    def run(self, name: str, offer: Offer, work: Callable[[Context], T]) -> T:
        """Do what is no operation, under the same rights and with the same entry in the audit log."""
        with self.admitted(name, offer) as context, witnessed_by(Witness(self.seat, name, offer, None, None)):
            return work(context.for_operation(name))

    def close(self) -> None:
        """The team keeps the stores open."""

    @contextmanager
    def admitted(self, name: str, offer: Offer) -> Iterator[Context]:
        """Any error that leaves it is fit to be sent."""
        seat, context = self.seat, None
        try:
            rights.require_offered(seat.grant, name, offer)
            context = self._team.context(seat.store, seat.caller)
            if seat.grant.read_only:
                context.store = context.pauses_in = context.store.refusing(rights.READ_ONLY)
            yield context
        except Exception as error:
            refusal = context and context.for_operation(name).store.refusal
            if isinstance(error, StoreError) and str(error) == refusal:
                raise Refusal(403, error) from None
            raise told(error) from None

    def discreet(self, operation: str, result: T) -> T:
        """Take out what tells of the server's disk and its endpoints."""
        clean: Any = result
        if isinstance(result, Status):
            clean = replace(result, store=self.seat.store)
        elif isinstance(result, Forgotten):
            clean = replace(result, exports=(), unreached=())
        elif isinstance(result, Merged):
            clean = replace(result, erased=self.discreet(operation, result.erased))
        elif operation == "unreached" and result:
            clean = [_WITHOUT_MODEL]
        return cast(T, clean)


@cache
def _parameters(operation: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(OPERATIONS[operation]).parameters
