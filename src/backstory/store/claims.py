"""What turns and notes say about code, and from when and which branch they say it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from backstory.model.code import ON_BRANCH
from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.store.database import each_in
from backstory.store.notes import add_link, row_id
from backstory.store.schema import evidence, links, notes, sessions, turn_files, turns
from backstory.store.visibility import visible

MOST_FILES = 20
LONGEST_TEXT = 20_000


@dataclass(frozen=True, slots=True)
class Claim:
    project_id: int
    time: datetime
    text: str
    files: dict[str, str | None]
    """Those that it touched or cites, each with its hash if it gives one."""
    branches: tuple[tuple[str | None, datetime], ...]
    """Where and when the work behind it was done."""
    session_id: int | None = None
    folders: tuple[str, ...] = ()
    is_commit: bool = False


def turn_claims(connection: Connection, texts: dict[str, str], projects: Collection[int]) -> dict[str, Claim]:
    """`texts` has the part of each turn that is quoted, by its key."""
    own = (turns.c[name] for name in ("key", "time", "details", "branch", "form", "session_id"))
    query = select(*own, sessions.c.project_id, sessions.c.folder, sessions.c.worktree).join_from(
        turns, sessions
    )
    return {
        row.key: Claim(
            row.project_id,
            row.time,
            texts[row.key][:LONGEST_TEXT],
            dict.fromkeys((row.details or {}).get("files", [])[:MOST_FILES]),
            ((row.branch, row.time),),
            row.session_id,
            tuple(filter(None, (row.folder, row.worktree))),
            row.form == "commit",
        )
        for which in each_in(turns.c.key, texts)
        for row in connection.execute(query.where(which))
        if row.project_id in projects
    }


def note_claims(
    connection: Connection, caller: Caller, keys: Collection[str], projects: Collection[int]
) -> dict[str, Claim]:
    wanted = ("id", "key", "project_id", "text", "author", "valid_from", "recorded")
    # A theme tells of a whole piece of work, and some file of it has always changed.
    query = select(*(notes.c[name] for name in wanted)).where(notes.c.kind != "theme")
    rows = {
        row.id: row
        for which in each_in(notes.c.key, keys)
        for row in connection.execute(query.where(which))
        if row.project_id in projects
    }
    files: dict[int, dict[str, str | None]] = defaultdict(dict)
    branches: dict[int, list[tuple[str | None, datetime]]] = defaultdict(list)
    for which in each_in(evidence.c.note_id, rows):
        for one in connection.execute(select(evidence).where(which, evidence.c.kind == "file")):
            files[one.note_id][one.reference] = one.hash
        cited, reference = select(evidence.c.note_id).where(which), evidence.c.reference
        for sources in (
            cited.add_columns(turns.c.branch, turns.c.time)
            .join(turns, turns.c.key == reference)
            .join(sessions),
            cited.add_columns(sessions.c.branch, sessions.c.ended).join(
                sessions, sessions.c.key == reference
            ),
        ):
            for id, branch, time in connection.execute(sources.where(visible(sessions, caller))):
                branches[id].append((branch, time))
    for which in each_in(links.c.note_id, rows):
        for link in connection.execute(select(links).where(which, links.c.relation == ON_BRANCH)):
            branches[link.note_id].append((link.target, link.recorded))
    return {
        row.key: Claim(
            row.project_id,
            # A dream writes down today what was so when its evidence was said.
            row.valid_from if row.author == "dream" else row.recorded,
            row.text[:LONGEST_TEXT],
            files[id],
            tuple(branches[id]),
        )
        for id, row in rows.items()
    }


def note_made_at(connection: Connection, note: Note, place: str | Place | None, now: datetime) -> None:
    """Keep the branch that a project's note was made on. Made on a merged one too, it is not labelled."""
    if any(one.kind == "turn" for one in note.evidence):
        return  # it is about what those turns did, on their branches
    if note.project and isinstance(place, Place) and place.branch:
        id, branch = row_id(connection, note.id), redact(place.branch)
        same = (links.c.note_id == id, links.c.relation == ON_BRANCH, links.c.target == branch)
        if connection.scalar(select(links.c.id).where(*same)) is None:
            add_link(connection, id, ON_BRANCH, branch, now)


def edits_of(
    connection: Connection, caller: Caller, project_id: int, name: str
) -> list[tuple[str, datetime, int]]:
    """Return the path, the time and the session of each edit to a file of this name."""
    query = (
        select(turn_files.c.path, turns.c.time, turns.c.session_id)
        .select_from(turn_files.join(turns).join(sessions))
        .where(turn_files.c.name == name, turns.c.form.in_(["edit", "command"]))
        .where(sessions.c.project_id == project_id, visible(sessions, caller))
    )
    return [(path, time, session) for path, time, session in connection.execute(query)]
