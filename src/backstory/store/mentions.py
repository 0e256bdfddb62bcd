"""Find the turns and notes that may name a thing, through the indexes that search keeps anyway."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, or_, select

from backstory.model.scopes import Caller
from backstory.store.database import among, in_chunks
from backstory.store.files import turns_touching
from backstory.store.history import file_name
from backstory.store.index import PASSAGE_TEXT, WITH_ITEMS, frequencies, postings
from backstory.store.schema import evidence, links, notes, passages, sessions, turn_files, turns
from backstory.store.visibility import visible


class Mention(NamedTuple):
    session: str
    turn: str
    form: str
    time: datetime
    text: str
    """A passage, or the path of a file."""


def _mentions(
    caller: Caller, text: ColumnElement[Any], *conditions: ColumnElement[bool]
) -> Select[*tuple[Any, ...]]:
    query = select(sessions.c.key, turns.c.key, turns.c.form, turns.c.time, text)
    return query.where(visible(sessions, caller), *conditions)


def passages_with(
    connection: Connection, caller: Caller, terms: Sequence[str], *conditions: ColumnElement[bool], most: int
) -> list[Mention]:
    """Return the last recorded `most` of those that hold the rarest term."""
    counts = frequencies(connection, terms)
    if not counts:
        return []
    ids = sorted(set(postings(connection, min(counts, key=counts.__getitem__)).tolist()), reverse=True)
    query = _mentions(caller, PASSAGE_TEXT, *conditions).select_from(
        WITH_ITEMS.join(sessions, sessions.c.id == turns.c.session_id)
    )
    found: list[Mention] = []
    for chunk in in_chunks(ids, most):
        rows = connection.execute(query.where(passages.c.id.in_(chunk)).order_by(passages.c.id.desc()))
        found += map(Mention._make, rows)
        if len(found) >= most:
            break
    return found[:most]


def file_turns(
    connection: Connection, caller: Caller, file: str, *conditions: ColumnElement[bool], most: int
) -> list[Mention]:
    """Return the latest reads, edits and commits of a file."""
    its = turns.c.id.in_(turns_touching(file)), turn_files.c.name == file_name(file)
    query = _mentions(caller, turn_files.c.path, *its, *conditions).select_from(
        turn_files.join(turns).join(sessions)
    )
    return [
        Mention._make(row)
        for row in connection.execute(query.order_by(turns.c.time.desc(), turns.c.id).limit(most))
    ]


def files_changed_in(connection: Connection, keys: Collection[str], until: datetime) -> set[tuple[str, str]]:
    """Return pairs of a key and a file's name. A key is a session's, or a commit's own."""
    query = select(sessions.c.key, turn_files.c.name).select_from(turn_files.join(turns).join(sessions))
    edits = sessions.c.key.in_(keys) & (turns.c.form == "edit")
    query = query.where(or_(edits, turns.c.key.in_(keys)), turns.c.time <= until)
    return {(key, name) for key, name in connection.execute(query.distinct())}


def notes_citing_file(file: str) -> ColumnElement[bool]:
    named = or_(evidence.c.reference == file, evidence.c.reference.endswith(f"/{file}", autoescape=True))
    return notes.c.id.in_(select(evidence.c.note_id).where(evidence.c.kind == "file", named))


def notes_including(connection: Connection, targets: Collection[str], known_at: datetime) -> set[str]:
    stood = links.c.recorded <= known_at, or_(links.c.retracted.is_(None), links.c.retracted > known_at)
    query = select(notes.c.key).join_from(links, notes).where(links.c.relation == "includes", *stood)
    return among(connection, query, links.c.target, targets)
