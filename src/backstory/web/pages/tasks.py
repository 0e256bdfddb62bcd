"""The task board."""

from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.errors import BackstoryError, ConflictError, NotFoundError
from backstory.model.notes import Note
from backstory.model.shelves import Lane, Story
from backstory.web.leave import Leave
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_FEW, _MANY = 8, 200
_STALE = "It changed while you wrote, so nothing was saved. Save again to replace that."


@page("/tasks")
def board(visit: Visit) -> Response:
    return _board(visit)


def _board(visit: Visit, error: BackstoryError | None = None) -> Response:
    project, limit = visit.query.text("project"), _MANY if "all" in visit.query else _FEW
    return visit.render_form(
        "tasks.html",
        error,
        lanes=visit.call("task_board", list[Lane], project=project, limit=limit),
        project=project,
        projects=visit.call("facets", Facets).projects,
        may=Leave(visit.visitor),
    )


@action("/tasks")
def add(visit: Visit) -> Response:
    try:
        task = visit.call("add_task", Note, text=visit.form["text"], project=visit.query.text("project"))
    except BackstoryError as error:
        return _board(visit, error)
    return _back_to(visit, task)


@action("/tasks/{id}/claim")
def claim(visit: Visit) -> Response:
    grant, take_over = visit.visitor.grant, "take_over" in visit.form
    holder = grant and grant.owner
    task = visit.call("claim_task", Note, id=visit.path["id"], holder=holder, take_over=take_over)
    return _back_to(visit, task)


@action("/tasks/{id}/move")
def move(visit: Visit) -> Response:
    return _back_to(visit, visit.call("update_task", Note, id=visit.path["id"], state=visit.form["state"]))


@page("/tasks/{id}")
def progress(visit: Visit) -> Response:
    note = _task(visit)
    assert note.task
    return _form(visit, note, note.task.next_step or "", "\n".join(note.task.blockers))


@action("/tasks/{id}")
def save_progress(visit: Visit) -> Response:
    next_step, blockers = visit.form["next_step"], visit.form["blockers"]
    version = visit.form.number("version") or 0
    given = {"next_step": next_step, "blockers": blockers.split("\n"), "version": version}
    try:
        return _back_to(visit, visit.call("update_task", Note, id=visit.path["id"], **given))
    except BackstoryError as error:
        latest = _task(visit)
        is_stale = latest.version != version and latest.status == "current"
        return _form(visit, latest, next_step, blockers, ConflictError(_STALE) if is_stale else error)


def _task(visit: Visit) -> Note:
    if (note := visit.call("note_story", Story, id=visit.path["id"]).note).task is None:
        raise NotFoundError(f"{note.id} is a {note.kind}, not a task.")
    return note


def _form(
    visit: Visit, note: Note, next_step: str, blockers: str, error: BackstoryError | None = None
) -> Response:
    return visit.render_form(
        "task.html",
        error,
        note=note,
        next_step=next_step,
        blockers=blockers,
        may=Leave(visit.visitor),
    )


def _back_to(visit: Visit, task: Note) -> Response:
    """The fragment gives the card the focus again."""
    return visit.redirect(f"{url('/tasks', **visit.query.but())}#{task.id}")
