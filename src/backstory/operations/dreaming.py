"""Run a dream, watch it and cancel it."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from backstory.dream import watch
from backstory.dream.run import Choice, Run
from backstory.model.dreams import CheckUp, Dream, DreamProgress, DreamStatus
from backstory.model.errors import InputError, NotFoundError
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.validation import Line, Lines, Name
from backstory.operations.change_sets import show_dream
from backstory.operations.context import Context, operation
from backstory.settings.language_model import LanguageModel
from backstory.store import dreams, events, history, jobs, schema
from backstory.store.projects import require_project
from backstory.store.scrubbing import finish_scrubbing
from backstory.store.visibility import visible

ModelName = Annotated[str, Field(pattern=r"^\w[^\x00-\x1f]*$", max_length=200)]


@operation
def dream(
    context: Context,
    *,
    sessions: Lines = (),
    project: Name | Place | None = None,
    again: bool = False,
    steering: Line = "",
    model: ModelName | None = None,
    use_model: bool = True,
) -> Dream:
    """Read the sessions not yet dreamed, or those chosen, and keep a change set. No note changes.

    `again` reads dreamed sessions too. `steering` and `model` are for the language model, if one is set.
    """
    from backstory.dream.steps import in_order  # no other operation should pay for importing them

    choice = _choice(context, sessions, project, again, steering, model, use_model)
    try:
        return show_dream(context, id=run_for(context, choice).dream(in_order))
    finally:
        finish_scrubbing(context.store)  # the dream's snapshot may have been in the way of a `forget`


@operation
def dream_estimate(
    context: Context,
    *,
    sessions: Lines = (),
    project: Name | Place | None = None,
    again: bool = False,
    steering: Line = "",
    model: ModelName | None = None,
    use_model: bool = True,
) -> str | None:
    """Say what `dream` would spend on the language model, without calling it. None if nothing."""
    choice = _choice(context, sessions, project, again, steering, model, use_model)
    return run_for(context, choice).estimate()


@operation
def dream_progress(context: Context) -> DreamProgress | None:
    """Say how far the caller's running dream is, in whichever process it runs."""
    with context.store.read() as connection:
        job = watch.running(connection, context.caller, context.clock())
    return DreamProgress(**job.progress) if job else None


@operation
def cancel_dream(context: Context, *, id: Name | None = None) -> DreamProgress | None:
    """Ask the caller's running dream to stop, if it has this id. The next goes on from what it has read."""
    if (progress := dream_progress(context)) is None or id not in (None, progress.id):
        return None
    with context.store.write() as connection:
        jobs.cancel(connection, watch.job_name(context.caller))
    return progress


@operation
def dream_status(context: Context) -> DreamStatus:
    """Say when the caller last dreamed, what waits, and what the last unattended run found."""
    caller = context.caller
    with context.store.read() as connection:
        last = dreams.list_dreams(connection, caller, limit=1)
        waiting = dreams.list_dreams(connection, caller, dreams.has_changes("waiting"))
        checked = events.list_events(connection, caller, "check-up", limit=1, as_written=True)
        notice = dreams.waiting_notice(connection, caller)
    return DreamStatus(
        last[0] if last else None,
        dream_progress(context),
        sum(one.counts["waiting"] for one in waiting),
        notice,
        CheckUp(checked[0].time, tuple(checked[0].details.get("faults", ()))) if checked else None,
    )


@operation
def keep_check_up(context: Context, *, faults: Lines = ()) -> CheckUp:
    """Log an unattended run, with the names of the checks that failed."""
    found = CheckUp(context.clock(), tuple(map(redact, faults)))
    with context.store.write() as connection:
        events.add_event(connection, context.caller, "check-up", found.time, {"faults": found.faults})
    return found


@operation
def project_folders(context: Context) -> list[tuple[str, str]]:
    """Pair each project's name with the folders that the caller's own sessions of it ran in."""
    sessions, caller = schema.sessions, context.caller
    query = select(schema.projects.c.name, sessions.c.folder).join_from(sessions, schema.projects).distinct()
    query = query.where(
        visible(sessions, caller), sessions.c.owner == caller.owner, sessions.c.folder.is_not(None)
    )
    with context.store.read() as connection:
        return sorted((name, folder) for name, folder in connection.execute(query))


def run_for(context: Context, choice: Choice) -> Run:
    return Run(
        context.store, context.caller, context.settings, context.searcher.models, context.clock, choice
    )


def _choice(
    context: Context,
    ids: Sequence[str],
    project: str | Place | None,
    again: bool,
    steering: str,
    model: str | None,
    use_model: bool,
) -> Choice:
    keys = []
    with context.store.read() as connection:
        for id in ids:
            if not (session := history.find_session(connection, context.caller, id.strip(), by_start=True)):
                raise NotFoundError(
                    f"There is no session {id!r}. Nothing was dreamed. `backstory sessions` lists their ids."
                )
            keys.append(session.key)
        project_id = require_project(connection, project).id if project else None
    return Choice(tuple(keys), project_id, again, redact(steering.strip()), _model(context, model, use_model))


def _model(context: Context, name: str | None, wanted: bool) -> LanguageModel | None:
    model = context.settings.language_model if wanted else None
    if name and not model:
        raise InputError(
            f"No language model is turned on, so {name!r} cannot be chosen. Nothing was dreamed. "
            "Name a provider under [language_model] in settings.toml."
        )
    return model.model_copy(update={"model": name}) if model and name else model
