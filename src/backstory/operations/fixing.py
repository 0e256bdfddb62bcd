"""When a command fails, say what made it pass the last time."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, or_

from backstory.clients.calls import COMMAND_LIMIT
from backstory.clients.tool_output import telling_part
from backstory.model.ids import SESSION
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.results import Brief, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.validation import Count, Name, Text
from backstory.operations.context import Context, operation
from backstory.recall import fixes
from backstory.recall.errors_seen import Failure, failure_in, is_same, signature
from backstory.store import failures, history
from backstory.store.briefing import last_compacted, muted_ids, shown_ids
from backstory.store.outcomes import failing_ids
from backstory.store.projects import Project, find_project
from backstory.store.schema import sessions, turns

# A hook waits on this, so only so many earlier failures are compared, and only so many followed to their end.
COMPARED, FOLLOWED, FOLLOWED_IN_A_SESSION = 40, 6, 3


@operation
def fix(
    context: Context,
    *,
    command: Text,
    output: Text,
    project: Name | Place | None = None,
    client: Name | None = None,
    session: Name | None = None,
    cap: Count | None = None,
) -> Brief:
    """Say what made this error pass before, in at most `cap` bytes. Most errors get an empty brief."""
    command, caller = command[:COMMAND_LIMIT], context.caller
    now = _as_stored(command, output)
    if now is None:
        return Brief()
    with context.store.read() as connection:
        here = find_project(connection, project)
        asking = (connection, caller, client, session) if client and session else None
        shown = shown_ids(*asking) if asking else set()
        muted = muted_ids(connection, caller) | failing_ids(connection, caller)
        muted_sessions = [id for id in muted if id.startswith(SESSION)]
        offered: list[ColumnElement[bool]] = [sessions.c.key.not_in(muted_sessions)]
        if session:
            offered.append(_out_of_sight(client, session, last_compacted(*asking) if asking else None))
        for failed, then in _earlier(connection, caller, now, here, offered):
            if failed.id in shown:
                return Brief()
            found = fix_of(connection, caller, failed, then)
            if found is None or not fixes.still_applies(found, now, then, command):
                continue
            if any(turn.id in muted for turn in found.turns):
                continue
            elsewhere = failed.project != (here.name if here else None)
            if not elsewhere or fixes.carries_over(found, now, then, command):
                return (
                    Brief()
                    if found.passed.id in shown
                    else fixes.fix_brief(found, elsewhere=elsewhere, cap=cap)
                )
    return Brief()


def _as_stored(command: str, output: str) -> Failure | None:
    """Cut and redact the output as capture does, or the two would never be equal."""
    output = telling_part(output, failed=True)
    return failure_in(command, redact(output)) if failure_in(command, output) else None


def _earlier(
    connection: Connection,
    caller: Caller,
    now: Failure,
    here: Project | None,
    offered: list[ColumnElement[bool]],
) -> Iterator[tuple[StoredTurn, Failure]]:
    """Yield failures with the same error: this project's and then others', the latest first."""
    at_home = sessions.c.project_id.is_not_distinct_from(here.id if here else None)
    cause = signature(next(iter(now.lines)))
    for where in (at_home, ~at_home):
        followed: Counter[str] = Counter()
        for failed in failures.failed_with(connection, caller, cause, where, *offered, limit=COMPARED):
            if followed.total() == FOLLOWED or followed[failed.session] == FOLLOWED_IN_A_SESSION:
                continue
            if (then := failure_in(failed.text, failed.output)) and is_same(now, then):
                followed[failed.session] += 1
                yield failed, then


def _out_of_sight(client: str | None, session: str, compacted: datetime | None) -> ColumnElement[bool]:
    """An agent still sees what it did since its last compaction."""
    other = or_(sessions.c.source_id != session, *([sessions.c.client != client] if client else []))
    return other | (turns.c.time < compacted) if compacted else other


def fix_of(connection: Connection, caller: Caller, failed: StoredTurn, then: Failure) -> fixes.Fix | None:
    around = history.turn_among_neighbours(
        connection,
        caller,
        failed.id,
        before=fixes.TURNS_BEFORE,
        after=fixes.TURNS_AFTER,
        forms=("prompt", "reply", "command", "edit", "compaction"),
    )
    at = around.index(failed)
    return fixes.fix_after(failed, then, around[:at], around[at + 1 :])
