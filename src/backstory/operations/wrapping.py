"""A session's own account of itself: what it did, learned and decided, and what it left to do."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from backstory.model import ids
from backstory.model.errors import InputError, NotFoundError
from backstory.model.history import ASSISTANT, SessionSource, Turn
from backstory.model.note_text import clean_all
from backstory.model.notes import CLOSED_STATES, Author, Evidence, Note, NoteKind
from backstory.model.projects import Place
from backstory.model.results import Digest, Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.validation import Lines, Name
from backstory.model.work import WrapUp
from backstory.operations.context import Context, operation
from backstory.operations.recording import API
from backstory.operations.remembering import save_note
from backstory.operations.writing import Writing, writing
from backstory.recall.briefs.digest import digest_of, with_wrap_up
from backstory.recall.passages import turn_passages
from backstory.store import history, index, schema
from backstory.store.events import add_event, list_events
from backstory.store.notes import TASK_STATE, add_evidence, holds, list_notes, row_id
from backstory.store.observations import DIGEST, READ, observed
from backstory.store.projects import ensure_project
from backstory.store.tombstones import buried
from backstory.store.wrap_ups import wrap_ups

_WARNS = re.compile(r"(?:avoid|never|don['’]t|do not)\b", re.IGNORECASE)


@operation
def wrap_up(
    context: Context,
    *,
    done: Lines = (),
    learned: Lines = (),
    avoid: Lines = (),
    decided: Lines = (),
    next: Lines = (),
    project: Name | Place | None = None,
    client: Name | None = None,
    session: Name | None = None,
    author: Author = "person",
) -> WrapUp:
    """Save all of it or nothing. With its `client`, the session may be one that is not captured yet."""
    warnings = [text if _WARNS.match(text) else f"Avoid: {text}" for text in clean_all(avoid)]
    parts: dict[NoteKind, Sequence[str]] = {
        "lesson": clean_all([*learned, *warnings]),
        "decision": clean_all(decided),
        "task": clean_all(next),
    }
    done = clean_all(done)
    if not (done or any(parts.values())):
        raise InputError("The wrap-up is empty. Give any of done, learned, avoid, decided and next.")
    mark = ids.derived_id("", str([done, parts]))
    with writing(context, author) as write:
        connection, caller = write.connection, write.caller
        known = _own_session(write, session, client) if session else None
        project = project or (known.project if known else None)
        # Where the session is unknown, the wrap-up is one of its own.
        source = SessionSource(client or API, session or f"wrap-up-{mark}", _folder(project))
        scope = None if session else _folder(project) or str(project)
        apart = caller.apart if caller.audience != "store" else ()
        key = ids.derived_id(ids.SESSION, caller.owner, source.client, scope, source.source_id, *apart)
        key = known.key if known else key
        if not known and buried(connection, [key]):
            raise InputError("That session was forgotten, and takes no wrap-up. Nothing was saved.")
        holder = key if session or done else None
        for earlier in list_events(connection, caller, "wrap-up", session=key):
            if earlier.details["mark"] == mark:
                return WrapUp(holder, _notes(write, earlier.details["notes"]))
        subjects = (
            [key] if known and known.turns else _open(write, key, source, project, done) if holder else []
        )
        saved = [_save(write, text, kind, project, holder) for kind, texts in parts.items() for text in texts]
        # Notes are named and not quoted, so that forgetting one leaves none of its text here.
        named = [note.id for note in saved]
        tasks = [note.id for note in saved if note.kind == "task"]
        details = {"mark": mark, "done": done, "notes": named, "next": tasks}
        add_event(connection, caller, "wrap-up", write.now, details, session=key, subjects=subjects or named)
        return WrapUp(holder, _notes(write, named))


def _own_session(write: Writing, id: str, client: str | None) -> Session | None:
    found = history.find_session(write.connection, write.caller, id, client=client, by_start=not client)
    own = (schema.sessions.c.key == (found and found.key), schema.sessions.c.owner == write.caller.owner)
    if found and history.list_sessions(write.connection, write.caller, *own):
        return found
    if client:
        return None
    raise NotFoundError(f"You have no session {id!r}. Nothing was saved. `backstory sessions` lists them.")


def _folder(project: str | Place | None) -> str | None:
    return project.worktree or project.folder if isinstance(project, Place) else None


def _open(
    write: Writing, key: str, source: SessionSource, project: str | Place | None, done: Sequence[str]
) -> list[str]:
    """Store the session, with what was done as a turn. Return the keys that hold that text."""
    connection, place = write.connection, project if isinstance(project, Place) else None
    stored = history.open_session(
        connection,
        key,
        source,
        caller=write.caller,
        project_id=ensure_project(connection, project).id if project else None,
        worktree=place.worktree if place else None,
        time=write.now,
    )
    turn_key = ids.derived_id(ids.TURN, key, "wrap-up")
    if not done or buried(connection, [turn_key]):
        return [key]
    branch = place.branch if place else None
    turn = Turn("wrap-up", "reply", ASSISTANT, "\n".join(done), write.now, branch=branch)
    [id] = history.append_turns(connection, stored, {turn_key: turn})
    index.add_passages(connection, "turn_id", {id: turn_passages(turn)})
    return [key, turn_key]


def _save(
    write: Writing, text: str, kind: NoteKind, project: str | Place | None, session: str | None
) -> Note:
    note = save_note(write, text=text, kind=kind, project=project)
    # A note goes when all its evidence is forgotten, so one that stood by itself before is given none.
    if session and (note.evidence or (note.version == 1 and note.time == write.now)):
        add_evidence(write.connection, row_id(write.connection, note.id), [Evidence("source", session)])
    return note


def _notes(write: Writing, keys: list[str]) -> tuple[Note, ...]:
    found = list_notes(write.connection, write.caller, schema.notes.c.key.in_(keys))
    return tuple(sorted(found, key=lambda note: keys.index(note.id)))


def wrapped_digest(
    connection: Connection,
    caller: Caller,
    session: Session,
    turns: Sequence[StoredTurn],
    now: datetime,
    *,
    but: Collection[str] = (),
) -> Digest:
    """The digest, with the wrap-up's done and next where there is one. Finished tasks are next no more."""
    digest = _as_a_model_told_it(connection, caller, session, turns)
    if not (accounts := wrap_ups(connection, session.key)):
        return digest
    done = {text: None for account in accounts for text in reversed(account.details["done"])}
    keys = [id for account in accounts for id in account.details["next"] if id not in but]
    still_open = (schema.notes.c.key.in_(keys), holds(now), TASK_STATE.not_in(CLOSED_STATES))
    texts = {note.id: note.text for note in list_notes(connection, caller, *still_open)}
    went_on = any(turn.form in ("prompt", "edit") and turn.time > accounts[0].time for turn in turns)
    return with_wrap_up(digest, list(done), {id: texts[id] for id in keys if id in texts}, went_on=went_on)


def _as_a_model_told_it(
    connection: Connection, caller: Caller, session: Session, turns: Sequence[StoredTurn]
) -> Digest:
    digest = digest_of(session, turns)
    for told in observed(connection, caller, DIGEST, keys=[session.key]):
        read = max(one.time for one in (told, *observed(connection, caller, READ, keys=[session.key])))
        # Once the session has gone on, the account would give an old state as the last.
        if not any(turn.form == "prompt" and turn.time > read for turn in turns):
            evidence = digest.evidence | {"outcome": tuple(told.data["turns"])}
            digest = replace(digest, outcome=told.data["text"], evidence=evidence)
    return digest
