"""A store of items by namespace and key, as LangGraph has one. Each item is a note of the caller's own."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, select

from backstory.model.errors import InputError
from backstory.model.ids import derived_id
from backstory.model.items import MAX_LABELS, Item
from backstory.model.notes import folder_of, slug
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.validation import Count, Line, Name, NoteText, Text
from backstory.operations.context import Context, operation
from backstory.operations.remembering import save_note
from backstory.operations.versions import archive_note, edit_note
from backstory.operations.writing import writing
from backstory.recall.filters import Filters
from backstory.recall.scene import Standpoint
from backstory.recall.searcher import Request
from backstory.store.database import each_in
from backstory.store.notes import holds, keys_at, with_hashes
from backstory.store.schema import notes, passages
from backstory.store.visibility import visible

Namespace = Annotated[tuple[Name, ...], Field(max_length=MAX_LABELS)]

_ITEM = "item"


@operation
def put_item(context: Context, *, namespace: Namespace, key: Line, text: NoteText | None) -> None:
    """Save an item as a note, or as a new version of its note. Without `text` the note is archived."""
    if any(redact(name) != name for name in (*namespace, key)):
        raise InputError("A key or a label looks like a secret. Nothing was saved. Use a hash of it.")
    path = _path(context.caller, namespace, key)
    with writing(context, "agent") as write:
        found = keys_at(write.connection, path, visible(notes, write.caller))
        note = write.note(found[0]) if found else None
        if note and note.seen_at(write.now).status == "current":
            note = archive_note(write, note) if text is None else edit_note(write, note, text=text)
        elif text is not None:
            if note:  # the retired note keeps its versions, and makes room
                write.revise(note, replace(note, path=f"{path.removesuffix('.md')}.{note.id}.md"))
            named = {_ITEM: {"namespace": list(namespace), "key": key}}
            write.require_authority(save_note(write, text=text, kind="reference", path=path, metadata=named))


@operation
def items(
    context: Context,
    *,
    namespace: Namespace = (),
    key: Line | None = None,
    query: Text | None = None,
    offset: Count = 0,
    limit: Count | None = None,
) -> list[Item]:
    """Return the item with this `key`, or those under the namespace: the oldest, or the nearest, first."""
    caller, now = replace(context.caller, reads_shared=False), context.clock()
    folder = _folder(caller, namespace)
    wanted: list[ColumnElement[bool]] = [visible(notes, caller), holds(now), notes.c.kind == "reference"]
    if key is None:
        wanted += [notes.c.path > folder, notes.c.path < folder + "\U0010ffff"]
    else:
        exact = with_hashes({"path": _path(caller, namespace, key)})
        wanted += [notes.c[name] == value for name, value in exact.items()]
    listed = select(notes).where(*wanted).order_by(notes.c.id)
    with context.store.read() as connection:
        if not query:
            return _items(list(connection.execute(listed.offset(offset).limit(limit))), {})
        end = None if limit is None else offset + limit
        request = Request(
            query, caller, now, Standpoint(), Filters(kind="reference", folder=folder), end or 2**20
        )
        scores = _scores(context, connection, request)
        # What has no score follows, since a store of items returns the nearest however far they are.
        keys = connection.scalars(listed.with_only_columns(notes.c.key))
        page = sorted(keys, key=lambda one: (one not in scores, -scores.get(one, 0)))[offset:end]
        rows = {
            row.key: row
            for which in each_in(notes.c.key, page)
            for row in connection.execute(listed.where(which))
        }
        return _items([rows[one] for one in page], scores)


def _scores(context: Context, connection: Connection, request: Request) -> dict[str, float]:
    if not (ranked := context.searcher.rank(connection, request)):
        return {}
    ids = ranked.candidates.passages.tolist()
    query = select(passages.c.id, notes.c.key).join_from(passages, notes)
    keys = {
        id: key for which in each_in(passages.c.id, ids) for id, key in connection.execute(query.where(which))
    }
    return {keys[id]: round(float(score), 4) for id, score in zip(ids, ranked.scores, strict=True)}


def _items(rows: list[Row[*tuple[Any, ...]]], scores: dict[str, float]) -> list[Item]:
    return [
        Item(
            tuple(named["namespace"]),
            named["key"],
            row.text,
            row.valid_from,
            row.recorded,
            scores.get(row.key),
        )
        for row in rows
        if (named := row.details.get("metadata", {}).get(_ITEM))
    ]


def _folder(caller: Caller, namespace: tuple[str, ...]) -> str:
    """Never a shared one: a namespace often stands for one of the program's users."""
    own = folder_of("agent" if caller.is_user else "user", "reference", None, caller.agent)
    return "/".join([own, "items", *map(_part, namespace), ""])


def _path(caller: Caller, namespace: tuple[str, ...], key: str) -> str:
    return f"{_folder(caller, namespace)}{_part(key)}.md"


def _part(name: str) -> str:
    """Readable, and different for names that differ only in what a file's name cannot keep."""
    return f"{slug(name, 3).encode()[:24].decode(errors='ignore')} ({derived_id('', name)})"
