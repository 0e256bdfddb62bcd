"""Write notes."""

from datetime import datetime

from sqlalchemy import Connection, select

from backstory.model.errors import ConflictError, InputError
from backstory.model.framing import without_injections
from backstory.model.ids import new_note_id
from backstory.model.notes import AUDIENCES, Author, Layer, Note, NoteKind, folder_of, slug
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.validation import Name, NoteText
from backstory.operations.context import Context, operation
from backstory.recall.indexing import embed_all
from backstory.recall.passages import passages_of
from backstory.store import index, schema
from backstory.store.notes import SUPERSEDES, add_link, add_note, free_path, require_note, revise_note
from backstory.store.projects import ensure_project
from backstory.store.visibility import visible


@operation
def remember(
    context: Context,
    *,
    text: NoteText,
    kind: NoteKind = "fact",
    project: Name | Place | None = None,
    layer: Layer | None = None,
    supersedes: Name | None = None,
    author: Author = "person",
) -> Note:
    """Save a note. An exact repeat returns the note that is there."""
    text = redact(without_injections(text)).strip()
    if not text:
        raise InputError("A note needs some text. Nothing was saved.")
    passages, now, caller = passages_of(text), context.clock(), context.caller
    with context.store.write() as connection:
        old = _replaceable(connection, caller, supersedes) if supersedes else None
        if old:
            layer, project = _layer_of(old), old.project
        layer = layer or ("user" if kind == "profile" else "project" if project else "shared")
        if layer == "project" and not project:
            raise InputError("A project's note needs a project. Name one, or choose another layer.")
        if layer == "agent" and not caller.agent:
            raise InputError("A role's note needs a role. Name one with --agent, or choose another layer.")
        within = ensure_project(connection, project) if project and layer == "project" else None
        # Rules and the profile load in every session, so an agent can only propose them.
        waits = author == "agent" and (
            kind in ("rule", "profile") or bool(old and old.kind in ("rule", "profile"))
        )
        same = {
            "kind": kind,
            "text": text,
            "status": "pending" if waits else "current",
            "audience": AUDIENCES[layer],
            "project_id": within and within.id,
        }
        notes = schema.notes
        twin = select(notes.c.id, notes.c.key).filter_by(**same).where(visible(notes, caller))
        if found := connection.execute(twin).first():
            id, key = found
        else:
            key = new_note_id()
            folder = folder_of(layer, kind, within.name if within else None, caller.agent)
            values = same | {
                "key": key,
                "path": free_path(connection, folder, slug(text), key),
                "details": {},
            }
            values |= {"owner": caller.owner, "agent": caller.agent, "author": author}
            id = add_note(connection, values | {"valid_from": now, "recorded": now})
            index.add_passages(connection, "note_id", {id: passages})
        if old and old.id != key and not waits:
            _supersede(connection, old, id, now)
        note = require_note(connection, caller, key)
    embed_all(context.store)
    return note


def _replaceable(connection: Connection, caller: Caller, id: str) -> Note:
    old = require_note(connection, caller, id)
    if old.superseded_by:
        raise ConflictError(
            f"{old.id} was already superseded by {old.superseded_by}. Nothing was saved. "
            f"Run `backstory show {old.superseded_by}` and supersede that one if it is wrong."
        )
    return old


def _layer_of(note: Note) -> Layer:
    layers: dict[str, Layer] = {"user": "user", "agents": "agent"}
    return layers.get(note.path.partition("/")[0], "project" if note.project else "shared")


def _supersede(connection: Connection, old: Note, successor_id: int, now: datetime) -> None:
    revise_note(connection, old.id, now, status="superseded", valid_to=now)
    add_link(connection, successor_id, SUPERSEDES, old.id, now)
