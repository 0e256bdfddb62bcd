"""A store's unattended dream, which one replica runs."""

import os
import secrets
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from backstory.dream.watch import CancelledError
from backstory.home import data_folder
from backstory.local.dream_trial import recall_with
from backstory.local.dreaming import project_policies, watched_dream
from backstory.local.evaluation.questions import read_questions
from backstory.model.access import Grant
from backstory.model.dreams import Dream
from backstory.operations.change_sets import keep_recall
from backstory.operations.context import Context
from backstory.operations.dreaming import dream_status, keep_check_up
from backstory.server.team.calls import Calls
from backstory.server.team.rights import seat_for
from backstory.server.team.team import Team
from backstory.store import jobs
from backstory.transport.in_process import InProcess

# Also how long a dream that failed, or whose replica died, waits to be tried again.
LEASE_SECONDS = 3600
_JOB = "unattended dream"


def dream_if_due(team: Team, name: str, context: Context, should_stop: Callable[[], bool]) -> bool:
    """Dream, and apply if recall is no worse. False if it is not due, or another replica has it."""
    holder = secrets.token_hex(8)
    if not _is_due(context):
        return False
    with context.store.write(repeatable=True) as connection:
        if not jobs.claim(connection, _JOB, holder, context.clock(), LEASE_SECONDS):
            return False
    try:
        # Another replica may have finished between the look and the claim.
        if is_due := _is_due(context):
            _dream(team, name, context, should_stop)
            keep_check_up(context)
    except CancelledError:
        is_due = False
    with context.store.write(repeatable=True) as connection:
        jobs.release(connection, _JOB, holder)
    return is_due


def _is_due(context: Context) -> bool:
    last, settings = dream_status(context).check_up, context.settings.dream
    is_old = last is None or context.clock() - last.time >= timedelta(hours=settings.every_hours)
    return settings.automatic and is_old


def _dream(team: Team, name: str, context: Context, should_stop: Callable[[], bool]) -> None:
    def go_on() -> None:
        if should_stop():
            raise CancelledError

    settings, transport = context.settings.dream, InProcess(context)
    named = settings.questions and Path(data_folder(), os.path.expanduser(settings.questions))  # noqa: PTH111
    questions = read_questions(named) if named else []
    dream = watched_dream(transport, lambda _: not should_stop(), use_model=settings.use_model)
    go_on()
    if dream.changes:
        policies = project_policies(transport, None)
        recall = recall_with(context, dream, questions, policies, go_on)
        keep_recall(context, id=dream.id, recall=recall)
        if recall.is_no_worse:
            # As a request would, so that the audit log has it.
            server = seat_for(Grant("server", "server", context.caller.owner, (name,)), {})
            Calls(team, server).call("apply_dream", Dream, id=dream.id, unattended=True, policies=policies)
