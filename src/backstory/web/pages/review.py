"""What waits for a person's word, besides dreams: proposed notes, possible conflicts and stale notes."""

from pathlib import Path

from starlette.responses import Response

from backstory.home import data_folder
from backstory.model.browsing import Facets
from backstory.model.errors import AccessError
from backstory.model.notes import Note
from backstory.model.results import Conflict
from backstory.model.shelves import Shelf
from backstory.operations.conflicts import MOST_COMPARED
from backstory.routing.workplace import Workplace
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_WAITING = 10
_FIRST_COMPARED = 25
_CHECKED = 50, 500
_MOST_PAIRS = 50


@page("/review/waiting")
def waiting(visit: Visit) -> Response:
    offset = visit.offset
    shelf = visit.call("note_shelf", Shelf, status="pending", offset=offset, limit=_WAITING)
    displaced = {
        note.id: visit.call("displaced", list[Note], id=note.id)
        for note in shelf.notes
        if note.would_supersede or note.subject
    }
    return visit.render(
        "review_waiting.html",
        shelf=shelf,
        displaced=displaced,
        previous=visit.page_before(_WAITING),
    )


@action("/notes/{id}/approve")
def approve(visit: Visit) -> Response:
    return _settle(visit, "approve", "Approved. It is in force.")


@action("/notes/{id}/reject")
def reject(visit: Visit) -> Response:
    return _settle(visit, "reject", "Rejected, and kept in the archive.")


def _settle(visit: Visit, operation: str, said: str) -> Response:
    note = visit.call(operation, Note, id=visit.path["id"], version=visit.form.number("version"))
    return visit.redirect(visit.form["next"] or url("/notes", note.id), said=said)


@page("/review/conflicts")
def conflicts(visit: Visit) -> Response:
    among = MOST_COMPARED if "all" in visit.query else _FIRST_COMPARED
    pairs = visit.call("conflicts", list[Conflict], among=among)
    return visit.render(
        "review_conflicts.html",
        pairs=pairs[:_MOST_PAIRS],
        unshown=len(pairs[_MOST_PAIRS:]),
        among=among,
        most=MOST_COMPARED,
        has_more=visit.call("note_shelf", Shelf, offset=among - 1, limit=1).more is not None,
    )


@action("/notes/{id}/supersede")
def supersede(visit: Visit) -> Response:
    given = {"by": visit.form["by"], "version": visit.form.number("version")}
    note = visit.call("supersede", Note, id=visit.path["id"], **given)
    said = "Settled. The other note is superseded, and can be restored."
    return visit.redirect(visit.form["next"] or url("/notes", note.id), said=said)


@page("/review/stale")
def stale(visit: Visit) -> Response:
    offset = visit.offset
    shelf = visit.call("note_shelf", Shelf, offset=offset, limit=_CHECKED[bool(offset)])
    return visit.render("review_stale.html", shelf=shelf, offset=offset)


@action("/review/stale")
def check_the_code(visit: Visit) -> Response:
    if visit.visitor.grant:
        raise AccessError("A server has no checkouts. Run `backstory notes --stale` where the code is.")
    for project in visit.call("facets", Facets).projects:
        Workplace(Path(data_folder()), None).freshen(visit.visitor.transport, project)
    return visit.redirect(url("/review/stale"), said="Checked against the code on this machine.")
