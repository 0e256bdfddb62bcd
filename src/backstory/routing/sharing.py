"""Send one note or session to a server, because the person asks for just that."""

import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from backstory.clients.registry import CLIENTS
from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.export import (
    Link,
    NoteRecord,
    ProjectRecord,
    Record,
    Version,
    fields_of,
    redacted,
)
from backstory.model.history import GIT, SessionSource, Turn
from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.results import Detail, Session, StoredTurn
from backstory.model.scopes import LOCAL_OWNER, Caller
from backstory.model.sharing import Shared
from backstory.operations.export_file import write_export
from backstory.routing.remote import Remote
from backstory.routing.router import Router
from backstory.settings import PRIVATE
from backstory.store.database import in_chunks
from backstory.store.projects import find_project, stored_aliases
from backstory.transport import Transport

_TURNS_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Parcel:
    """All that will go, so that what the person was shown is what is sent."""

    remote: Remote
    project: Place | None
    note: Note | None
    session: Session | None
    turns: tuple[StoredTurn, ...]

    def told(self, sent: int = 0) -> Shared:
        id = self.note.id if self.note else self.session.id if self.session else ""
        return Shared(id, self.remote.name, self.remote.url, self.project, self.note, self.turns, sent)


def share(transport: Transport, id: str, *, to: str | None = None, dry_run: bool = False) -> Shared:
    parcel = pack(transport, id, to)
    return parcel.told() if dry_run else send(parcel)


def pack(transport: Transport, id: str, to: str | None = None) -> Parcel:
    """Sends nothing. In a folder that is mapped to a server, the id is sought in the private store."""
    if not isinstance(transport, Router):
        raise InputError("Sharing sends from this machine's stores. Open them with `Memory.open()`.")
    source = transport.at_home()
    remote = source.stores.remote(_target(source, to))
    detail = source.call("show", Detail, id=id)
    note, session = detail.note, detail.session
    if note:
        if note.status != "current" or note.path.startswith("agents/"):
            what = "a role's own" if note.status == "current" else note.status
            raise InputError(f"{note.path} is {what}, and cannot be shared. Nothing was sent.")
        task = note.task and replace(note.task, holder=None)
        note = replace(note, evidence=(), stale=(), task=task, agent=None)
    elif not session:
        raise InputError(f"{id} is one turn. Share its session, {detail.turns[0].session}, or a note of it.")
    project = note.project if note else session and session.project
    return Parcel(remote, _identity(source, project) if project else None, note, session, detail.turns)


def send(parcel: Parcel) -> Shared:
    if parcel.note:
        return parcel.told(_send_note(parcel.remote, parcel.note, parcel.project))
    assert parcel.session
    return parcel.told(_send_session(parcel, parcel.session))


def _target(router: Router, to: str | None) -> str:
    servers = [name for name, store in router.settings.stores.items() if store.url]
    if not servers:
        raise InputError("No server is connected. Run `backstory connect URL` first.")
    if (name := to or (servers[0] if len(servers) == 1 else PRIVATE)) not in servers:
        raise InputError(f"Nothing was sent. Choose a server's store with --to: {', '.join(servers)}.")
    if router.settings.store(name).read_only:
        raise InputError(f"The store {name!r} is read-only. Nothing was sent.")
    return name


def _identity(router: Router, project: str) -> Place:
    """What lets the server know the repository again, without this machine's folders."""
    with router.stores.context(router.name, router.caller).store.read() as connection:
        found = find_project(connection, project)
        aliases = dict(reversed(stored_aliases(connection, found.id))) if found else {}
    return Place(project, remote=aliases.get("remote"), root_commit=aliases.get("root_commit"))


def _send_note(remote: Remote, note: Note, project: Place | None) -> int:
    """As an export of its latest version alone: that keeps its id, and an earlier wording stays here."""
    records: list[Record] = []
    if project:
        aliases = {"remote": project.remote, "root_commit": project.root_commit}
        records.append(
            ProjectRecord(project.name, tuple((kind, one) for kind, one in aliases.items() if one))
        )
    version = Version(**fields_of(Version, note, quotable=False))
    links = tuple(Link("supersedes", old, note.valid_from, None) for old in _there(remote, note.supersedes))
    is_own = note.path.startswith("user/")
    records.append(
        NoteRecord(
            note.id, LOCAL_OWNER, note.project, None, "owner" if is_own else "store", (version,), links, ()
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        write_export(file := Path(folder, "note.jsonl"), map(redacted, records), datetime.now(UTC))
        merged = remote.call(Caller(), "import_export", {"path": str(file)})
    if not _there(remote, (note.id,)):
        raise ConflictError(f"{note.id} was forgotten on the server, which does not take it again.")
    return int(bool(merged.notes or merged.updated))


def _there(remote: Remote, ids: tuple[str, ...]) -> list[str]:
    found = []
    for id in ids:
        try:
            found.append(remote.call(Caller(), "show", {"id": id}).id)
        except NotFoundError:
            continue
    return found


def _send_session(parcel: Parcel, session: Session) -> int:
    source = SessionSource(
        session.client,
        session.id,
        title=session.title,
        interactive=session.interactive,
        time=session.started,
        # Programs number their sessions from 1 in every project.
        project=session.project if session.client not in (*CLIENTS, GIT) else None,
    )
    added = 0
    for its in in_chunks(parcel.turns, _TURNS_AT_ONCE):
        turns = [Turn(**fields_of(Turn, turn, copy_id=None)) for turn in its]
        arguments = {"session": source, "turns": turns, "project": parcel.project}
        added += parcel.remote.call(Caller(), "capture", arguments).added
    return added
