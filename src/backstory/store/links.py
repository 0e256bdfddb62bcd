"""A note's links, apart from its supersede chain, in both directions."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection, insert, select, update

from backstory.model.changes import Link
from backstory.model.scopes import Caller
from backstory.store.database import each_in, next_revision
from backstory.store.notes import SUPERSEDES, row_id
from backstory.store.schema import links, notes
from backstory.store.visibility import visible

_STANDING = (links.c.relation != SUPERSEDES, links.c.retracted.is_(None))
_LINKS = select(notes.c.key, links.c.relation, links.c.target).join_from(links, notes).where(*_STANDING)


def links_of(connection: Connection, caller: Caller, ids: Collection[str]) -> dict[str, list[Link]]:
    """The links of each of these notes, the oldest first. Every id has an entry."""
    found: dict[str, list[Link]] = {id: [] for id in ids}
    for which in each_in(notes.c.key, ids):
        query = _LINKS.where(which, visible(notes, caller)).order_by(links.c.id)
        for key, relation, target in connection.execute(query):
            found[key].append(Link(relation, target))
    return found


def linking_to(
    connection: Connection, caller: Caller, relation: str, targets: Collection[str]
) -> dict[str, list[str]]:
    """For each target, the ids of the notes, retired ones too, that link to it. Every target has an entry."""
    found: dict[str, list[str]] = {target: [] for target in targets}
    for which in each_in(links.c.target, targets):
        query = _LINKS.where(which, links.c.relation == relation, visible(notes, caller))
        for key, _, target in connection.execute(query.order_by(links.c.id)):
            found[target].append(key)
    return found


def set_links(connection: Connection, id: str, wanted: Iterable[Link], now: datetime) -> None:
    """Give a note exactly these links. Those that it loses are retracted, and so stay in its history."""
    note_id = row_id(connection, id)
    rows = connection.execute(select(links).where(links.c.note_id == note_id, *_STANDING))
    has, due = {Link(row.relation, row.target): row.id for row in rows}, dict.fromkeys(wanted)
    for which in each_in(links.c.id, [row for link, row in has.items() if link not in due]):
        connection.execute(update(links).where(which).values(retracted=now))
    if new := [{"relation": link.relation, "target": link.target} for link in due if link not in has]:
        connection.execute(insert(links).values(note_id=note_id, recorded=now), new)
    if has.keys() != due.keys():
        connection.execute(
            update(notes).where(notes.c.id == note_id).values(revision=next_revision(connection))
        )
