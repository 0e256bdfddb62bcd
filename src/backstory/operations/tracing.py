"""Trace a file back to the sessions, commits and notes behind it."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import islice

from sqlalchemy import Connection, or_

from backstory.model import paths
from backstory.model.errors import InputError
from backstory.model.origins import Origin, Why
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.validation import Count, Name, Time
from backstory.operations.context import Context, operation
from backstory.recall import origins
from backstory.store import files
from backstory.store.files import Change
from backstory.store.notes import list_notes
from backstory.store.projects import Project, find_project, require_project
from backstory.store.schema import notes

_Placed = list[tuple[Change, str | None]]
"""Changes, each with its path inside the repository where that is known."""


@operation
def why(
    context: Context,
    *,
    file: Name,
    project: Name | Place | None = None,
    limit: Count = 20,
    exact: bool = False,
    formerly: dict[Name, Time] | None = None,
) -> Why:
    """`file` is absolute, a path inside the repository or, unless `exact`, the end of one.

    `formerly` gives its earlier paths, each with the time of the rename.
    """
    caller, file = context.caller, paths.normal(file)
    with context.store.read() as connection:
        find = require_project if isinstance(project, str) else find_project
        within = find(connection, project) if project else None
        if project and not within:
            return Why(file)
        if paths.is_absolute(file):
            within, file = _from_absolute(connection, caller, file, within)
            exact = True
        placed = _placed(connection, caller, file, within)
        if not exact and not _of(placed, file):
            file = _completed(placed, file)
        changes = _of(placed, file)
        for path, until in (formerly or {}).items():
            changes += [
                one for one in _of(_placed(connection, caller, path, within), path) if one.time <= until
            ]
        changes = sorted({change.id: change for change in changes}.values(), key=lambda one: one.place)[::-1]
        namesakes = {inner for change, inner in placed if inner and not origins.is_of(change, inner, file)}
        found = [
            *islice(_origins(connection, changes), limit + 1),
            *_notes(connection, caller, file, within, changes, namesakes),
        ]
    found.sort(key=_time, reverse=True)
    return Why(file, tuple(found[:limit]), more=len(found) > limit)


@operation
def folders(context: Context) -> list[str]:
    """List the folders that captured sessions ran in."""
    with context.store.read() as connection:
        return files.session_folders(connection, context.caller)


def _time(origin: Origin) -> datetime:
    return origin.time


def _from_absolute(
    connection: Connection, caller: Caller, file: str, within: Project | None
) -> tuple[Project | None, str]:
    recorded = [
        one for one in files.changes_named(connection, caller, file) if origins.recorded_path(one) == file
    ]
    within = within or find_project(connection, file)
    within = within or find_project(connection, recorded[0].project if recorded else None)
    roots = paths.outermost(files.project_folders(connection, within.id)) if within else []
    inner = origins.path_inside(recorded[0], roots) if recorded else paths.inside(file, roots)
    return within, inner or file


def _placed(connection: Connection, caller: Caller, file: str, within: Project | None) -> _Placed:
    """Return the changes to every file of this name in the project."""

    @cache
    def roots(project_id: int | None) -> list[str]:
        return paths.outermost(files.project_folders(connection, project_id))

    placed: _Placed = []
    for change in files.changes_named(connection, caller, file):
        if within is None or change.project_id == within.id:
            placed.append((change, origins.path_inside(change, roots(change.project_id))))
        # A session that began in another project may have reached into this one.
        elif inner := paths.inside(origins.recorded_path(change), roots(within.id)):
            own = paths.inside(origins.recorded_path(change), roots(change.project_id))
            placed += [(change, inner)] if own is None or len(own) > len(inner) else []
    return placed


def _of(placed: _Placed, file: str) -> list[Change]:
    if paths.is_absolute(file):
        return [change for change, _ in placed if origins.recorded_path(change) == file]
    return [change for change, inner in placed if origins.is_of(change, inner, file)]


def _completed(placed: _Placed, ending: str) -> str:
    known = {inner for _, inner in placed if inner and paths.ends_with(inner, ending)}
    outside = {origins.recorded_path(change) for change, inner in placed if inner is None}
    choices = sorted(known or {path for path in outside if paths.ends_with(path, ending)})
    if len(choices) > 1:
        listed = ", ".join(choices[:10]) + (f" and {len(choices) - 10} more" if len(choices) > 10 else "")
        raise InputError(f"Several files go by {ending!r}. Name one of them: {listed}.")
    return choices[0] if choices else ending


def _origins(connection: Connection, changes: list[Change]) -> Iterator[Origin]:
    """Yield each commit, and for each request the last edit that it led to."""
    requests_in = cache(lambda session_id: files.requests_in(connection, session_id))
    told = set()
    for change in changes:
        if change.form == "commit":
            message = origins.excerpt(files.text_of(connection, change.id))
            yield Origin(
                change.key,
                "commit",
                change.time,
                change.project,
                message,
                commit=change.source_id,
                author=change.speaker,
            )
            continue
        requests = requests_in(change.session_id)
        asked = origins.request_before(requests, change)
        if (cause := (change.session_id, asked[0].key if asked else None)) in told:
            continue
        told.add(cause)
        following = next((said for said in requests if said.place > change.place), None)
        replies = files.replies_between(connection, change, asked[0] if asked else None, following)
        quotes = tuple(map(origins.quote, asked))
        yield Origin(
            change.key,
            "session",
            change.time,
            change.project,
            quotes[0].text if quotes else "",
            session=change.session,
            client=change.client,
            asked=quotes,
            said=origins.account_of(replies, change, paths.normal(change.path)),
        )


def _notes(
    connection: Connection,
    caller: Caller,
    file: str,
    within: Project | None,
    changes: list[Change],
    namesakes: set[str],
) -> Iterator[Origin]:
    name = file.rpartition("/")[2]
    scope = [or_(notes.c.project_id == within.id, notes.c.project_id.is_(None))] if within else []
    scope.append(notes.c.status.in_(["current", "superseded"]))
    references = [
        file,
        *(one.key for one in changes),
        *(one.source_id for one in changes if one.form == "commit"),
    ]
    citing = files.notes_citing(connection, references)
    about = or_(notes.c.key.in_(citing), notes.c.text.contains(name, autoescape=True))
    for note in list_notes(connection, caller, about, *scope):
        if note.id in citing or origins.names(note.text, file, namesakes):
            text = origins.excerpt(note.text, name)
            yield Origin(
                note.id,
                note.kind,
                note.valid_from,
                note.project,
                text,
                author=note.author,
                status=note.status,
            )
