"""The task board. A task is a note, so every claim and step stays among its versions."""

from dataclasses import replace
from typing import get_args

from backstory.model.errors import ConflictError, InputError
from backstory.model.notes import CLOSED_STATES, Author, Note, Task, TaskState
from backstory.model.projects import Place
from backstory.model.validation import Count, Line, Lines, Name, NoteText
from backstory.operations.context import Context, operation
from backstory.operations.remembering import save_note
from backstory.operations.versions import edit_note
from backstory.operations.writing import Writing, writing
from backstory.store.notes import TASK_STATE, holds, list_notes
from backstory.store.projects import find_project, require_project
from backstory.store.schema import notes

PERSON = "the user"


@operation
def tasks(context: Context, *, project: Name | Place | None = None, closed: bool = False) -> list[Note]:
    """List tasks by state, the oldest first. A project's board has those of no project too."""
    wanted = [notes.c.kind == "task", holds(context.clock())]
    if not closed:
        wanted.append(TASK_STATE.not_in(CLOSED_STATES))
    with context.store.read() as connection:
        if project:
            # A mistyped name is an error. A repository of which nothing is known yet is none.
            found = (require_project if isinstance(project, str) else find_project)(connection, project)
            wanted.append(notes.c.project_id.is_(None) | (notes.c.project_id == (found and found.id)))
        board = list_notes(connection, context.caller, *wanted)
    states = get_args(TaskState)
    return sorted(board, key=lambda note: (states.index((note.task or Task()).state), note.valid_from))


@operation
def add_task(
    context: Context,
    *,
    text: NoteText,
    project: Name | Place | None = None,
    next_step: Line | None = None,
    blockers: Lines = (),
    author: Author = "person",
) -> Note:
    """Add a task. If it is on the board already, its claim stands."""
    with writing(context, author) as write:
        note = save_note(write, text=text, kind="task", project=project)
        task = _advanced(note.task or Task(), None, next_step or None, blockers or None)
        # Adding again must be no way round another's claim.
        return note if task.holder else edit_note(write, note, task=task)


@operation
def claim_task(
    context: Context,
    *,
    id: Name,
    holder: Line | None = None,
    take_over: bool = False,
    next_step: Line | None = None,
    blockers: Lines | None = None,
    author: Author = "person",
) -> Note:
    """Take a task that nobody holds. Only a person can `take_over`."""
    with writing(context, author) as write:
        note, task = _task(write, id)
        if task.state in CLOSED_STATES:
            raise ConflictError(
                f"{note.id} is {task.state}. Nothing was changed. Set its status to open to work on it again."
            )
        holder = (holder or "").strip()
        # Without a name, nothing tells a repeat from a rival.
        if task.holder and task.holder != holder and not (take_over and author == "person"):
            raise _held(note, task)
        claimed = replace(task, holder=holder or write.caller.agent or PERSON)
        state: TaskState | None = "doing" if task.state == "open" and not blockers else None
        return edit_note(write, note, task=_advanced(claimed, state, next_step, blockers))


@operation
def update_task(
    context: Context,
    *,
    id: Name,
    state: TaskState | None = None,
    next_step: Line | None = None,
    blockers: Lines | None = None,
    release: bool = False,
    holder: Line | None = None,
    version: Count | None = None,
    author: Author = "person",
) -> Note:
    """None leaves a field as it is. A person who names no `holder` may change a task that another holds.

    `version` is the one read.
    """
    with writing(context, author) as write:
        note, task = _task(write, id, version)
        holder = (holder or "").strip()
        if task.holder and task.holder != holder and (holder or author != "person"):
            raise _held(note, task)
        if state == "doing" and holder:
            task = replace(task, holder=holder)
        task = _advanced(task, state, next_step, blockers)
        if release or state == "open" or task.state in CLOSED_STATES:
            task = replace(task, holder=None, state="open" if task.state == "doing" else task.state)
        return edit_note(write, note, task=task)


def _task(write: Writing, id: str, version: int | None = None) -> tuple[Note, Task]:
    """Read under the write lock, which is what lets only one of two claims through."""
    note = write.note(id, version)
    if note.kind != "task":
        raise InputError(f"{note.id} is a {note.kind}, not a task. Nothing was changed.")
    if (status := note.seen_at(write.now).status) != "current":
        raise ConflictError(
            f"{note.id} is {status}, and so not on the board. Nothing was changed. "
            f"`backstory show {note.superseded_by or note.id}` tells more."
        )
    return note, note.task or Task()


def _advanced(
    task: Task, state: TaskState | None, next_step: str | None, blockers: tuple[str, ...] | None
) -> Task:
    """Blockers and the state follow one another, unless both are given."""
    if blockers is not None:
        blockers = tuple(blocker for blocker in blockers if blocker.strip())
        if state is None and blockers and task.state not in CLOSED_STATES:
            state = "blocked"
        elif state is None and task.state == "blocked":
            state = "doing" if task.holder else "open"
    elif state not in (None, "blocked"):
        blockers = ()
    if next_step is None and state not in CLOSED_STATES:
        next_step = task.next_step
    return Task(state or task.state, next_step, task.blockers if blockers is None else blockers, task.holder)


def _held(note: Note, task: Task) -> ConflictError:
    return ConflictError(
        f"{note.id} is held by {task.holder}, and was last changed {note.time:%Y-%m-%d %H:%M} UTC. Nothing "
        f"was changed. If that claim is stale, the user can run `backstory tasks release {note.id}`."
    )
