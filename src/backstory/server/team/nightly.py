"""A store's unattended dream, which one replica runs."""

import secrets
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from backstory.home import data_folder
from backstory.local.dreaming import dream_and_try
from backstory.model.access import Grant
from backstory.operations.context import Context
from backstory.operations.dreaming import dream_status, keep_check_up
from backstory.server.team.calls import Calls
from backstory.server.team.rights import seat_for
from backstory.server.team.team import Team
from backstory.store import jobs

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
    # Another replica may have finished between the look and the claim.
    if has_dreamed := _is_due(context):
        # Applied as a request would be, so that the audit log has it.
        server = seat_for(Grant("server", "server", context.caller.owner, (name,)), {})
        dream = dream_and_try(context, Path(data_folder()), Calls(team, server), should_stop)
        if has_dreamed := dream.ending != "cancelled" and not should_stop():
            keep_check_up(context)
    with context.store.write(repeatable=True) as connection:
        jobs.release(connection, _JOB, holder)
    return has_dreamed


def _is_due(context: Context) -> bool:
    last, settings = dream_status(context).check_up, context.settings.dream
    is_old = last is None or context.clock() - last.time >= timedelta(hours=settings.every_hours)
    return settings.automatic and is_old
