"""The task board."""

from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.errors import BackstoryError, ConflictError, NotFoundError
from backstory.model.notes import Note
from backstory.model.shelves import Lane, Story
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_FEW, _MANY = 8, 200
_STALE = "It changed while you wrote, so nothing was saved. Press the button again to replace that."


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
    grant, take_over = visit.may.grant, "take_over" in visit.form
    holder = grant and grant.owner
    return _change(visit, "claim_task", holder=holder, take_over=take_over)


@action("/tasks/{id}/move")
def move(visit: Visit) -> Response:
    return _change(visit, "update_task", state=visit.form["state"])


@page("/tasks/{id}")
def progress(visit: Visit) -> Response:
    note = _task(visit)
    return _form(visit, note, *_shown(note))


@action("/tasks/{id}")
def save_progress(visit: Visit) -> Response:
    return _change(visit, "update_task", version=visit.form.number("version") or 0)


def _change(visit: Visit, operation: str, **given: object) -> Response:
    """Whichever button of a task's own form was pressed, the fields that were edited are saved with it."""
    if "next_step" not in visit.form:  # a button on the board
        return _back_to(visit, visit.call(operation, Note, id=visit.path["id"], **given))
    next_step, blockers = visit.form["next_step"], visit.form["blockers"]
    note = _task(visit)
    if note.version != visit.form.number("version") and note.status == "current":
        return _form(visit, note, next_step, blockers, ConflictError(_STALE))
    shown_step, shown_blockers = _shown(note)
    if next_step != shown_step:
        given["next_step"] = next_step
    if blockers != shown_blockers:
        given["blockers"] = blockers.split("\n")
    try:
        return _back_to(visit, visit.call(operation, Note, id=note.id, **given))
    except BackstoryError as error:
        return _form(visit, _task(visit), next_step, blockers, error)


def _shown(note: Note) -> tuple[str, str]:
    assert note.task
    return note.task.next_step or "", "\n".join(note.task.blockers)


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
    )


def _back_to(visit: Visit, task: Note) -> Response:
    """The fragment gives the card the focus again."""
    return visit.redirect(f"{url('/tasks', **visit.query.but())}#{task.id}")
