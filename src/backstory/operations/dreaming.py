"""Run a dream, watch it and cancel it."""

from collections.abc import Sequence

from sqlalchemy import Connection

from backstory.dream import watch
from backstory.dream.run import Choice, Run
from backstory.dream.step import Step
from backstory.model.dreams import Dream, DreamProgress
from backstory.model.errors import NotFoundError
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.validation import Line, Lines, Name
from backstory.operations.change_sets import show_dream
from backstory.operations.context import Context, operation
from backstory.store import history, jobs
from backstory.store.projects import require_project


@operation
def dream(
    context: Context,
    *,
    sessions: Lines = (),
    project: Name | Place | None = None,
    again: bool = False,
    steering: Line = "",
) -> Dream:
    """Read the sessions not yet dreamed, or those chosen, and keep a change set. No note changes."""
    from backstory.dream.steps import EXTRACTING, TIDYING  # no other operation should pay for these

    with context.store.read() as connection:
        choice = _choice(context, connection, sessions, project, again)
    return dream_with(context, [*EXTRACTING, *TIDYING], choice, steering)


def dream_with(context: Context, steps: Sequence[Step], choice: Choice, steering: str = "") -> Dream:
    models = context.searcher.models
    run = Run(context.store, context.caller, context.settings, models, context.clock, steps, redact(steering))
    return show_dream(context, id=run.dream(choice))


@operation
def dream_progress(context: Context) -> DreamProgress | None:
    """Say how far the caller's running dream is, in whichever process it runs."""
    with context.store.read() as connection:
        job = watch.running(connection, context.caller, context.clock())
    return DreamProgress(**job.progress) if job else None


@operation
def cancel_dream(context: Context) -> DreamProgress | None:
    """Ask the caller's running dream to stop. The next goes on from what it has read."""
    with context.store.write() as connection:
        jobs.cancel(connection, watch.job_name(context.caller))
    return dream_progress(context)


def _choice(
    context: Context, connection: Connection, ids: Sequence[str], project: str | Place | None, again: bool
) -> Choice:
    keys = []
    for id in ids:
        if not (session := history.find_session(connection, context.caller, id.strip(), by_start=True)):
            raise NotFoundError(
                f"There is no session {id!r}. Nothing was dreamed. `backstory sessions` lists them."
            )
        keys.append(session.key)
    return Choice(tuple(keys), require_project(connection, project).id if project else None, again)
