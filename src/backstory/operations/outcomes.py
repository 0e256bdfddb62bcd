"""Keep the record of whether advice worked: as reported, and as a session's own turns show."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection

from backstory.model.errors import NotFoundError
from backstory.model.history import SessionSource
from backstory.model.ids import NOTE
from backstory.model.results import StoredTurn
from backstory.model.scopes import Caller
from backstory.model.validation import Name
from backstory.model.work import Standing
from backstory.operations.context import Context, operation
from backstory.operations.fixing import fix_of
from backstory.recall.errors_seen import failure_in
from backstory.recall.fixes import SAME_ERROR, TURNS_AFTER
from backstory.recall.verdicts import fix_worked, lesson_worked
from backstory.store import history, schema
from backstory.store.briefing import list_injections
from backstory.store.database import in_chunks
from backstory.store.notes import find_note, list_notes
from backstory.store.outcomes import add_outcome, failing_ids, judged_in
from backstory.store.tombstones import buried

_INJECTIONS_READ = 200


@operation
def outcome(context: Context, *, id: Name, worked: bool) -> Standing:
    """Report that a note, or a turn such as one of a suggested fix, worked or failed."""
    caller, key = context.caller, id.strip()
    with context.store.write() as connection:
        if note := find_note(connection, caller, key):
            key = note.id
        elif not history.list_turns(connection, caller, schema.turns.c.key == key):
            raise NotFoundError(
                f"No note or turn has the id {id!r}. Nothing was changed. "
                "`backstory last` gives the ids of what was injected."
            )
        standing = add_outcome(connection, caller, key, worked, context.clock())
        return Standing(key, standing, key in failing_ids(connection, caller))


def count_outcomes(context: Context, key: str, source: SessionSource, since: datetime) -> None:
    """Judge what a session was told by the commands that it has run `since`, each piece of advice once."""
    caller = context.caller
    with context.store.read() as connection:
        verdicts = dict(_verdicts(connection, caller, key, source, since))
    if verdicts:
        with context.store.write() as connection:
            settled = judged_in(connection, key) | buried(connection, verdicts).keys()
            for id in sorted(verdicts.keys() - settled):
                add_outcome(connection, caller, id, verdicts[id], context.clock(), key)


def _verdicts(
    connection: Connection, caller: Caller, key: str, source: SessionSource, since: datetime
) -> Iterator[tuple[str, bool]]:
    injections = list_injections(connection, caller, source.source_id, _INJECTIONS_READ)
    # The latest come first, so the time that stays is that of the first telling.
    told = {
        id: (injection.time, why)
        for injection in injections
        if injection.client == source.client
        for id, why in injection.brief.reasons.items()
        if id.startswith(NOTE) or why == SAME_ERROR
    }
    if not told:
        return
    judged = judged_in(connection, key)
    for id, (time, why) in told.items():
        if why == SAME_ERROR and (verdict := _on_fix(connection, caller, key, id, time)):
            yield from [verdict] * (verdict[0] not in judged)
    lessons = [
        note
        for chunk in in_chunks(sorted(told.keys() - judged))
        for note in list_notes(
            connection, caller, schema.notes.c.key.in_(chunk), schema.notes.c.kind == "lesson"
        )
    ]
    commands = history.session_turns(connection, key, forms=["command"], since=since) if lessons else []
    for lesson in lessons:
        # A lesson that was changed since is not the one that the session followed.
        if lesson.time <= (time := told[lesson.id][0]):
            results = (lesson_worked(lesson.text, turn) for turn in _after(time, commands))
            if (worked := next((result for result in results if result is not None), None)) is not None:
                yield lesson.id, worked


def _on_fix(
    connection: Connection, caller: Caller, key: str, id: str, time: datetime
) -> tuple[str, bool] | None:
    """A fix goes by the id of the command that passed."""
    turns, sessions = schema.turns.c, schema.sessions.c
    for earlier in history.list_turns(connection, caller, turns.key == id):
        failure = failure_in(earlier.text, earlier.output)
        if failure and (fix := fix_of(connection, caller, earlier, failure)):
            just_failed = (sessions.key == key, turns.form == "command", turns.exit_code != 0)
            failed = history.list_turns(connection, caller, *just_failed, turns.time <= time, limit=1)
            after = history.session_turns(
                connection, key, forms=["command", "edit"], since=time, limit=TURNS_AFTER
            )
            worked = fix_worked(fix, failure, failed[0] if failed else earlier, _after(time, after))
            return None if worked is None else (fix.passed.id, worked)
    return None


def _after(time: datetime, turns: Sequence[StoredTurn]) -> list[StoredTurn]:
    return [turn for turn in turns if turn.time > time]
