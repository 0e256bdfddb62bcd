"""Dreams and their change sets. Each is seen only by the caller who dreamed it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from backstory.model.changes import Change
from backstory.model.dreams import ChangeState, Dream, Proposal
from backstory.model.errors import NotFoundError
from backstory.model.ids import derived_id
from backstory.model.scopes import Caller
from backstory.store.database import among, each_in
from backstory.store.dreamed import Reach, dreamer
from backstory.store.events import add_event
from backstory.store.schema import event_subjects, events
from backstory.store.schema.dreams import change_sources, dream_changes, dreams

T = TypeVar("T")
_OUTDATED_KEPT = 10


@cache
def _adapter(kind: type[T]) -> TypeAdapter[T]:
    return TypeAdapter(kind)


def as_json(value: object) -> Any:
    return _adapter(type(value)).dump_python(value, mode="json", exclude_defaults=True)  # type: ignore[arg-type]


def from_json(kind: type[T], value: Any) -> T:
    found: T = _adapter(kind).validate_python(value)  # type: ignore[arg-type]
    return found


def fingerprint(change: Change) -> str:
    """Equal for the same change in another dream. A new note is the same in whatever words."""
    if change.action == "add":
        return derived_id("", change.note)
    linked = sorted(link.target for link in change.links or ()) if change.text is None else []
    return derived_id("", change.note, change.action, change.text, change.by, *linked)


def add_dream(connection: Connection, caller: Caller, dream: Dream) -> None:
    whose = {"dreamer": dreamer(caller), "owner": caller.owner}
    connection.execute(insert(dreams).values(key=dream.id, log=as_json(dream), **whose))


def keep_log(connection: Connection, dream: Dream) -> None:
    log = as_json(replace(dream, counts={}, changes=()))
    connection.execute(update(dreams).where(dreams.c.key == dream.id).values(log=log))


def _row(id: str) -> ColumnElement[int]:
    return select(dreams.c.id).where(dreams.c.key == id).scalar_subquery()


def keep_changes(
    connection: Connection,
    caller: Caller,
    id: str,
    proposals: Sequence[tuple[Proposal, set[str]]],
    reach: Reach,
) -> None:
    """Each comes with the keys of all that it quotes. They take the place of their like in earlier dreams."""
    mine = select(dreams.c.id).where(dreams.c.dreamer == dreamer(caller))
    outdating = update(dream_changes).values(state="outdated").where(dream_changes.c.state == "waiting")
    marks = [fingerprint(proposal.change) for proposal, _ in proposals]
    for which in each_in(dream_changes.c.fingerprint, marks):
        connection.execute(outdating.where(which, dream_changes.c.dream_id.in_(mine)))
    if reach.notes is not None:
        # This dream read everything that no settled dream had.
        connection.execute(
            outdating.where(dream_changes.c.dream_id.in_(mine.where(dreams.c.reach.is_not(None))))
        )
    old = dream_changes.c.dream_id.in_(mine.order_by(dreams.c.id.desc()).offset(_OUTDATED_KEPT))
    connection.execute(delete(dream_changes).where(dream_changes.c.state == "outdated", old))
    keeping = update(dreams).where(dreams.c.key == id).values(reach=asdict(reach))
    dream_id = connection.execute(keeping.returning(dreams.c.id)).scalar_one()
    adding = insert(dream_changes).returning(dream_changes.c.id)
    for (proposal, sources), mark in zip(proposals, marks, strict=True):
        row = {"dream_id": dream_id, "number": proposal.number, "state": proposal.state, "fingerprint": mark}
        change_id = connection.scalar(adding, row | {"proposal": as_json(proposal), "effects": []})
        connection.execute(insert(change_sources), [{"change_id": change_id, "key": key} for key in sources])


def take_reach(connection: Connection, id: str) -> Reach | None:
    """A dream has it until its changes are first settled."""
    found = connection.scalar(select(dreams.c.reach).where(dreams.c.key == id))
    connection.execute(update(dreams).where(dreams.c.key == id).values(reach=None))
    return Reach(**found) if found else None


def list_dreams(
    connection: Connection, caller: Caller, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Dream]:
    """The latest first, without their changes."""
    query = select(dreams.c.id, dreams.c.log).where(dreams.c.dreamer == dreamer(caller), *conditions)
    logs: dict[int, Any] = dict(connection.execute(query.order_by(dreams.c.id.desc()).limit(limit)).all())
    counts: dict[int, dict[ChangeState, int]] = defaultdict(dict)
    groups = (dream_changes.c.dream_id, dream_changes.c.state)
    for which in each_in(dream_changes.c.dream_id, logs):
        for id, state, count in connection.execute(
            select(*groups, func.count()).where(which).group_by(*groups)
        ):
            counts[id][state] = count
    return [replace(from_json(Dream, log), counts=counts[id]) for id, log in logs.items()]


def has_changes(*states: ChangeState) -> ColumnElement[bool]:
    which = [dream_changes.c.state.in_(states)] if states else []
    return dreams.c.id.in_(select(dream_changes.c.dream_id).where(*which))


def require_dream(connection: Connection, caller: Caller, id: str | None, *states: ChangeState) -> Dream:
    """With its changes. Without an id, the latest that has a change in one of these states."""
    which = dreams.c.key == id.strip().lower() if id else has_changes(*states)
    if not (found := list_dreams(connection, caller, which, limit=1)):
        lack = f"There is no dream {id!r}" if id else f"No dream has {' or '.join(states) or 'any'} changes"
        raise NotFoundError(f"{lack}. Nothing was changed. `backstory dream list` lists your dreams.")
    query = select(dream_changes.c.proposal, dream_changes.c.state).order_by(dream_changes.c.number)
    rows = connection.execute(query.where(dream_changes.c.dream_id == _row(found[0].id)))
    changes = tuple(from_json(Proposal, proposal | {"state": state}) for proposal, state in rows)
    return replace(found[0], changes=changes, counts=dict(Counter(one.state for one in changes)))


def settle(
    connection: Connection, id: str, proposal: Proposal, effects: Sequence[object] | None = None
) -> None:
    """Keep a change's new state, and with `effects` what it did."""
    values = {"state": proposal.state, "proposal": as_json(proposal)}
    if effects is not None:
        values["effects"] = [as_json(effect) for effect in effects]
    its = (dream_changes.c.dream_id == _row(id), dream_changes.c.number == proposal.number)
    connection.execute(update(dream_changes).where(*its).values(values))


def effects_of(connection: Connection, id: str, number: int, kind: type[T]) -> list[T]:
    its = (dream_changes.c.dream_id == _row(id), dream_changes.c.number == number)
    return [
        from_json(kind, one) for one in connection.scalar(select(dream_changes.c.effects).where(*its)) or ()
    ]


def refuse(connection: Connection, caller: Caller, changes: Iterable[Change], now: datetime) -> None:
    """An event, so that an export carries it."""
    for change in changes:
        add_event(connection, caller, "refusal", now, {"change": fingerprint(change)}, subjects=[change.note])


def refused(connection: Connection, caller: Caller, notes: Collection[str]) -> set[str]:
    """The fingerprints of the changes to these notes that the caller discarded or undid."""
    about = among(connection, select(event_subjects.c.event_id), event_subjects.c.key, notes)
    query = select(events.c.kind, events.c.owner, events.c.details)
    rows = (row for which in each_in(events.c.id, about) for row in connection.execute(query.where(which)))
    return {row.details.get("change") for row in rows if (row.kind, row.owner) == ("refusal", caller.owner)}


def waiting_notice(connection: Connection, caller: Caller) -> str | None:
    """One line for the next brief, if the last dream had to leave work."""
    latest = list_dreams(connection, caller, limit=5)
    last = next((one for one in latest if one.ending in ("finished", "failed")), None)
    if last and last.ending == "failed":
        return f"The last dream failed, so its sessions wait for the next: {last.trouble}"
    if last and last.postponed:
        they = "1 session waits" if last.postponed == 1 else f"{last.postponed:,} sessions wait"
        return f"{they} for the next dream: {last.trouble}"
    return None
