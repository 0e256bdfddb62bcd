"""The state of the store, and the switches on it."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, func, select

from backstory.model.history import GIT, Turn
from backstory.model.results import Status
from backstory.model.scopes import Caller
from backstory.operations.context import Context, operation
from backstory.recall import indexing
from backstory.store import events, history, schema, sources
from backstory.store.notes import count_notes


@dataclass(frozen=True, slots=True)
class Pauses:
    switches: list[events.Event]
    """The latest first."""

    @property
    def now(self) -> bool:
        return bool(self.switches and self.switches[0].details["paused"])

    def cover(self, time: datetime | None) -> bool:
        return next(
            (switch.details["paused"] for switch in self.switches if time and switch.time <= time), False
        )

    def fall_between(self, start: datetime, end: datetime) -> bool:
        return self.cover(start) or any(
            switch.details["paused"] and start <= switch.time <= end for switch in self.switches
        )

    def blanked(self, turn: Turn, began: datetime, now: datetime) -> Turn:
        """A client may have put a pause's words into a later summary of the session."""
        may_tell = turn.form == "compaction" and self.fall_between(began, turn.time or now)
        return replace(turn, text="") if may_tell else turn


def pauses(connection: Connection, caller: Caller) -> Pauses:
    return Pauses(events.list_events(connection, caller, "pause"))


@operation
def pause(context: Context, *, paused: bool) -> None:
    """What is said in a pause is never captured, then or later."""
    with context.store.write() as connection:
        earlier, now = pauses(connection, context.caller), context.clock()
        if earlier.now != paused:
            # If the clock has gone back, the switch is made both now and after the last one.
            for time in sorted({now, max([now, *(switch.time for switch in earlier.switches[:1])])}):
                events.add_event(connection, context.caller, "pause", time, {"paused": paused})


@operation
def paused(context: Context) -> bool:
    with context.pauses_in.read() as connection:
        return pauses(connection, context.caller).now


@operation
def embed(context: Context) -> int:
    """Make a batch of the waiting passages searchable by meaning. 0 means that none was waiting."""
    return indexing.embed_batch(context.store)


@operation
def model_ready(context: Context) -> bool:
    return context.searcher.models.ready()


@operation
def status(context: Context) -> Status:
    """Count what the store holds, and say when it last captured and whether it is paused."""
    caller = context.caller
    with context.store.read() as connection:
        totals = history.totals_by_client(connection, caller)
        return Status(
            store=context.store.label,
            size=context.store.size(),
            projects=connection.scalar(select(func.count()).select_from(schema.projects)) or 0,
            sessions={client: count for client, (count, _) in totals.items() if client != GIT},
            turns=sum(turns for _, turns in totals.values()),
            notes=count_notes(connection, caller, schema.notes.c.status == "current"),
            last_capture=sources.last_capture(connection),
            unembedded=indexing.count_unembedded(context.store),
            skipped=dict(
                sum((Counter(read.skipped) for read in sources.list_progress(connection)), Counter())
            ),
            paused=paused(context),
        )
