"""The list of notes, one note, its versions, and what is done to it with one button."""

from typing import get_args

from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.notes import Note, NoteKind, grounds
from backstory.model.results import Forgotten
from backstory.model.shelves import Shelf, Story
from backstory.model.work import Standing
from backstory.web.forgetting import forget
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

PAGE = 25
_VERSIONS = 10


@page("/notes")
def notes(visit: Visit) -> Response:
    query, offset = visit.query, visit.offset
    filters = {name: query.text(name) for name in ("kind", "status", "project", "author", "containing")}
    given = {name: value for name, value in filters.items() if value}
    return visit.render(
        "notes.html",
        shelf=visit.call("note_shelf", Shelf, offset=offset, limit=PAGE, **given),
        previous=visit.page_before(PAGE),
        is_narrowed=bool(given or offset),
        kinds=get_args(NoteKind),
        projects=visit.call("facets", Facets).projects,
    )


@page("/notes/{id}")
def note(visit: Visit) -> Response:
    story = story_of(visit)
    if story.note.kind == "theme" and story.note.status == "current":
        return visit.redirect(url("/themes", story.note.id))
    return visit.render("note.html", story=story, note=story.note)


def story_of(visit: Visit) -> Story:
    return visit.call("note_story", Story, id=visit.path["id"])


@page("/notes/{id}/versions")
def versions(visit: Visit) -> Response:
    every, offset = visit.call("history", list[Note], id=visit.path["id"]), visit.offset
    steps = list(zip([None, *every], every, strict=False))[::-1]
    return visit.render(
        "note_versions.html",
        note=every[-1].seen_at(visit.now),
        steps=steps[offset : offset + _VERSIONS],
        written=written,
        previous=visit.page_before(_VERSIONS),
        next=offset + _VERSIONS < len(steps) and visit.here(offset=offset + _VERSIONS),
    )


def written(note: Note) -> str:
    """All that a version says, as lines to compare."""
    fields: dict[str, object] = {"Kind": note.kind, "Status": note.status, "Path": note.path}
    fields |= {"Subject": note.subject, "Expires": note.expires and note.expires.date()}
    if task := note.task:
        fields |= {"State": task.state, "Held by": task.holder, "Next step": task.next_step}
        fields["Blocked by"] = "; ".join(task.blockers)
    return "\n".join([note.text + grounds(note), *(f"{name}: {it}" for name, it in fields.items() if it)])


@action("/notes/{id}/archive")
def archive(visit: Visit) -> Response:
    note = visit.call("archive", Note, id=visit.path["id"], version=visit.form.number("version"))
    said = "Archived. It is no longer recalled, and can be restored."
    return visit.redirect(visit.form["next"] or url("/notes", note.id), said=said)


@action("/notes/{id}/restore")
def restore(visit: Visit) -> Response:
    version = visit.form.number("version")
    note = visit.call("restore", Note, id=visit.path["id"], version=version)
    said = f"Restored what version {version} said." if version else "Restored."
    return visit.redirect(url("/notes", note.id), said=said)


@action("/notes/{id}/outcome")
def outcome(visit: Visit) -> Response:
    standing = visit.call("outcome", Standing, id=visit.path["id"], worked=visit.form["worked"])
    said = "It keeps failing, so it is no longer offered unasked." if standing.failing else "Noted."
    return visit.redirect(url("/notes", standing.id), said=said)


@page("/notes/{id}/forget")
def ask_to_forget(visit: Visit) -> Response:
    visit.may.require_to_forget(story := story_of(visit))
    doomed = visit.call("forget", Forgotten, id=story.note.id, dry_run=True)
    return visit.render("note_forget.html", note=story.note, doomed=doomed)


@action("/notes/{id}/forget")
def forget_note(visit: Visit) -> Response:
    note = story_of(visit).note
    return visit.redirect(url("/themes" if note.kind == "theme" else "/notes"), said=forget(visit, note.id))
