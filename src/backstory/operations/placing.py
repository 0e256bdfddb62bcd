"""Where a note lies: its layer, its project and its path."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection

from backstory.model.errors import ConflictError, InputError
from backstory.model.note_paths import checked_path, layer_of
from backstory.model.notes import AUDIENCES, Layer, Note, NoteKind, role_folder, slug
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.store.notes import keys_at
from backstory.store.project_names import by_folder
from backstory.store.projects import Project, ensure_project, find_project
from backstory.store.schema import notes
from backstory.store.visibility import visible


@dataclass(frozen=True, slots=True)
class Scope:
    """Repeats, subjects and chains count within one of these."""

    layer: Layer
    project: Project | None = None

    @property
    def columns(self) -> dict[str, Any]:
        return {"audience": AUDIENCES[self.layer], "project_id": self.project and self.project.id}

    @property
    def clauses(self) -> list[ColumnElement[bool]]:
        return [notes.c[name] == value for name, value in self.columns.items()]


def scope_of(connection: Connection, note: Note) -> Scope:
    return Scope(layer_of(note.path), find_project(connection, note.project))


def chosen_scope(
    connection: Connection, caller: Caller, kind: NoteKind, layer: Layer | None, project: str | Place | None
) -> Scope:
    if caller.is_user:
        if kind == "theme" or layer not in (None, "agent"):
            raise _not_a_users(caller)
        return Scope("agent")
    if kind == "theme":
        return Scope("shared")
    layer = layer or ("user" if kind == "profile" or caller.private else "project" if project else "shared")
    if layer == "agent" and not caller.agent:
        raise InputError("A role's note needs a role. Name one with --agent, or choose another layer.")
    if layer != "project":
        return Scope(layer)
    if not project:
        raise InputError("A project's note needs a project. Name one, or choose another layer.")
    return Scope(layer, ensure_project(connection, project))


def placed_at(
    connection: Connection, caller: Caller, path: str, likely: str | Place | None
) -> tuple[Scope, str]:
    """Return the scope that a path names, and the path as it is stored. `likely` is a project."""
    path = checked_path(redact(checked_path(path)))
    layer = layer_of(path)
    if caller.is_user and layer != "agent":
        raise _not_a_users(caller)
    if layer in ("user", "shared"):
        return Scope(layer), path
    top, name, rest = path.split("/", 2)
    if layer == "agent" and not (caller.agent and role_folder(caller.agent) == slug(name)):
        raise InputError(
            f"{top}/{name}/ is one role's own. Nothing was saved. Act as it with --agent {name}."
        )
    project = _project_in(connection, name, likely) if layer == "project" else None
    return Scope(layer, project), f"{top}/{slug(project.name if project else name)}/{rest}"


def _not_a_users(caller: Caller) -> InputError:
    folder = role_folder(caller.agent or "")
    return InputError(f"A user's notes are theirs alone, and lie in agents/{folder}/. Nothing was saved.")


def _project_in(connection: Connection, folder: str, likely: str | Place | None) -> Project:
    if known := by_folder(connection).get(slug(folder)):
        return known
    fits = likely and slug(likely if isinstance(likely, str) else likely.name) == slug(folder)
    return ensure_project(connection, likely if likely and fits else folder)


def rivals_of(caller: Caller) -> ColumnElement[bool]:
    """The notes that can keep a path from a caller. A path quotes its note, so hidden ones must not."""
    return visible(notes, caller) | (notes.c.owner == caller.owner)


def require_free(connection: Connection, caller: Caller, path: str, but: str | None = None) -> None:
    if set(keys_at(connection, path, rivals_of(caller))) - {but}:
        raise ConflictError(
            f"There is a note at {path} already, perhaps a retired one or in other letter case. "
            "Nothing was saved. Edit that note, or choose another path."
        )
