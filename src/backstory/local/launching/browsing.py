"""What a person looks through before a start: projects, sessions, and context to choose from."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from backstory.local.launching.planning import folder_at
from backstory.local.resident import connect
from backstory.model.errors import NotFoundError
from backstory.model.notes import Note
from backstory.model.projects import KnownProject
from backstory.model.results import Detail, Hit, Session
from backstory.model.scopes import Caller
from backstory.model.themes import Page
from backstory.model.validation import MAX_QUERY
from backstory.repositories.places import locate
from backstory.routing.spec import spec_at
from backstory.transport import Transport

_HITS = 100
_LAST_TURNS = 60
_NOTES = 200


@dataclass(frozen=True, slots=True)
class Match:
    session: Session
    excerpt: str = ""
    """What the search found in it."""


@dataclass(frozen=True, slots=True)
class Offer:
    item: str
    """As `Choices.context` names it."""
    kind: str
    label: str


def current_project(store: Transport, folder: str | None) -> str | None:
    """None unless it has sessions."""
    with suppress(NotFoundError):
        for session in store.call("sessions", list[Session], project=locate(folder or ""), limit=1):
            return session.project
    return None


def projects(store: Transport, first: str | None) -> list[KnownProject]:
    known = store.call("projects", list[KnownProject])
    return sorted(known, key=lambda project: (project.name != first, project.name.casefold()))


def folder_of(store: Transport, project: str | None) -> Path | None:
    """A checkout of a project that is on this machine."""
    aliases = (alias for one in projects(store, None) if one.name == project for alias in one.aliases)
    return next(filter(None, map(folder_at, aliases)), None)


def sessions_of(store: Transport, project: str | None, limit: int | None) -> list[Session]:
    """The latest first. One in which nothing was said has no true time, and goes last."""
    found = store.call("sessions", list[Session], project=project, limit=limit)
    return sorted(found, key=lambda session: not session.turns)


def hits_for(store: Transport, query: str, project: str | None) -> list[Hit]:
    scope = {"project": project, "only_project": project is not None}
    return store.call("search", list[Hit], query=query[:MAX_QUERY], kind="turn", limit=_HITS, **scope)


def matches(sessions: Sequence[Session], query: str, hits: Sequence[Hit] = ()) -> list[Match]:
    """Those whose title, client, branch or id has every word, even half typed; then those of the hits."""
    excerpts: dict[tuple[str | None, str | None], str] = {}
    for hit in hits:
        excerpts.setdefault((hit.client, hit.session), hit.text)
    ranks = {whose: rank for rank, whose in enumerate(excerpts)}
    words, found = query.casefold().split(), []
    for session in sessions:
        label = f"{session.title} {session.client} {session.branch or ''}".casefold()
        if all(word in label or _is_id(word, session) for word in words):
            found.append((-1, session))  # in their own order, which the hits do not upset when they come
        elif (rank := ranks.get((session.client, session.id))) is not None:
            found.append((rank, session))
    found.sort(key=lambda entry: entry[0])
    return [Match(one, excerpts.get((one.client, one.id), "")) for _, one in found]


def _is_id(word: str, session: Session) -> bool:
    return len(word) >= 6 and (session.key.startswith(word) or session.id.casefold().startswith(word))


def ending_of(store: Transport, session: Session) -> Detail:
    """Its digest and its last turns."""
    return store.call("show", Detail, id=session.key, offset=max(session.turns - _LAST_TURNS, 0))


def roles_at(folder: Path) -> list[str]:
    spec = spec_at(str(folder))
    return [name for name in spec.read.spec.roles if name.isprintable()] if spec else []


def offers(caller: Caller, folder: Path, project: str | None, role: str) -> list[Offer]:
    """The spec's files, then themes, then the notes of the project and of no project."""
    spec = spec_at(str(folder))
    files = [Offer(name, "file", name) for name in spec.context_names()] if spec else []
    with closing(connect(replace(caller, agent=role or None), models="present")) as store:
        notes = store.call("notes", list[Note], kind="theme", limit=_NOTES)
        with suppress(NotFoundError):
            notes += store.call("notes", list[Note], project=project or locate(str(folder)), limit=_NOTES)
        notes += [note for note in store.call("notes", list[Note], limit=_NOTES) if note.project is None]
    current = {note.id: note for note in notes if note.status == "current"}
    return files + [
        Offer(id, note.kind, Page.read(note.text).name if note.kind == "theme" else note.text)
        for id, note in current.items()
    ]
