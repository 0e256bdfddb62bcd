"""Write a note or edit one. Whatever is refused comes back in the form as it was typed."""

from typing import Any, get_args

from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.errors import BackstoryError, ConflictError
from backstory.model.notes import Note, NoteKind
from backstory.model.shelves import Story
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_FIELDS = ("text", "kind", "subject", "reasons", "rejected", "expires")


@page("/new-note")
def new_note(visit: Visit) -> Response:
    old = _note(visit, key) if (key := visit.query.text("supersedes")) else None
    typed = _shown(visit, old) if old else dict.fromkeys(_FIELDS, "") | {"kind": "fact"}
    return _form(visit, typed | {"expires": "", "project": visit.query["project"]}, replaces=old)


@action("/new-note")
def save_new_note(visit: Visit) -> Response:
    typed = {name: visit.form[name] for name in (*_FIELDS, "project")}
    old: Note | None = None
    try:
        old = _note(visit, key) if (key := visit.form.text("supersedes")) else None
        given = {name: _value(visit, name) for name in _FIELDS if typed[name].strip() or name == "text"}
        project = visit.form.text("project")
        note = visit.call("remember", Note, project=project, supersedes=old and old.id, **given)
    except BackstoryError as error:
        return _form(visit, typed, replaces=old, error=error)
    return visit.redirect(url("/notes", note.id), said="Saved.")


@page("/notes/{id}/edit")
def edit_note(visit: Visit) -> Response:
    note = _note(visit, visit.path["id"])
    return _form(visit, _shown(visit, note), note=note)


@action("/notes/{id}/edit")
def save_edit(visit: Visit) -> Response:
    typed, version = {name: visit.form[name] for name in _FIELDS}, visit.form.number("version") or 0
    note: Note | None = None
    try:
        shown = _shown(visit, note := _note(visit, visit.path["id"]))
        # A form holds an expiry only to the day, so a field that was left alone is not sent.
        changed = {name: _value(visit, name) for name in _FIELDS if typed[name] != shown[name]}
        visit.call("edit", Note, id=note.id, version=version, **changed)
    except BackstoryError as error:
        # Of a note that was forgotten meanwhile, what was typed can still be saved as a new one.
        latest = _note(visit, note.id) if note and isinstance(error, ConflictError) else note
        is_stale = bool(latest and latest.version != version)
        return _form(visit, typed | {"project": ""}, note=latest, error=error, is_stale=is_stale)
    return visit.redirect(url("/notes", note.id), said="Saved.")


def _note(visit: Visit, id: str) -> Note:
    return visit.call("note_story", Story, id=id).note


def _shown(visit: Visit, note: Note) -> dict[str, str]:
    expires = note.expires
    if expires and 1 < expires.year < 9999:
        expires = expires.astimezone(visit.zone)
    return {
        "text": note.text.replace("\r\n", "\n"),
        "kind": note.kind,
        "subject": note.subject or "",
        "reasons": "\n".join(note.reasons),
        "rejected": "\n".join(note.rejected),
        "expires": expires.date().isoformat() if expires else "",
    }


def _value(visit: Visit, name: str) -> Any:
    if name == "expires":
        return visit.form.day(name, end=True) or "never"
    typed = visit.form[name]
    return [line for line in typed.split("\n") if line.strip()] if name in ("reasons", "rejected") else typed


def _form(
    visit: Visit,
    typed: dict[str, str],
    *,
    note: Note | None = None,
    replaces: Note | None = None,
    error: BackstoryError | None = None,
    is_stale: bool = False,
) -> Response:
    return visit.render_form(
        "note_form.html",
        error,
        typed=typed,
        note=note,
        replaces=replaces,
        theirs=_shown(visit, note) if note and is_stale else None,
        kinds=[kind for kind in get_args(NoteKind) if kind != "theme" or kind == typed["kind"]],
        projects=[] if note or replaces else visit.call("facets", Facets).projects,
    )
