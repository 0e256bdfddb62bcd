"""Brief a session, and keep track of what it was told."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Literal

from sqlalchemy import Connection

from backstory.model.errors import NotFoundError
from backstory.model.jobs import RUN
from backstory.model.notes import CORE_KINDS
from backstory.model.projects import Place
from backstory.model.results import Brief, Digest, Injection, Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.validation import MAX_TOKENS, Count, Name, Text
from backstory.operations.context import Context, operation
from backstory.operations.wrapping import wrapped_digest
from backstory.recall.briefs import runs, start, themes
from backstory.recall.briefs.digest import is_trivial, stopped_mid_turn
from backstory.recall.briefs.layout import Line, Section, lay_out
from backstory.recall.briefs.prose import clipped
from backstory.recall.briefs.restore import Occasion, restore_sections
from backstory.recall.code_checks import labelled
from backstory.recall.scene import Standpoint
from backstory.store import briefing, events, history, schema
from backstory.store.briefing import Candidate, Shelf
from backstory.store.dreams import waiting_notice
from backstory.store.notes import count_notes, find_note
from backstory.store.outcomes import failing_ids
from backstory.store.projects import find_project
from backstory.store.samples import DIGEST_SAMPLE, LAST_TURNS, RESTORE_SAMPLE, Take, sample_turns
from backstory.store.themes import in_project, latest_themes
from backstory.store.tombstones import buried

Cause = Literal["startup", "resume", "clear", "compact"]

CRASH_WINDOW = timedelta(hours=12)
WITHHELD = "(The text is not kept, since it quoted something that was forgotten.)"
_EVER = datetime.min.replace(tzinfo=UTC)
_SESSIONS_READ = 8
_TOKENS_PER_NOTE = 25
_TOKENS_PER_SESSION = 300
_CORE_NOTES = 1000
# Some clients ask for the brief with the prompt already on disk, which is no sign of a crash.
_JUST_TYPED = timedelta(minutes=1)


@operation
def brief(
    scene: Context,
    *,
    project: Name | Place | None = None,
    client: Name | None = None,
    session: Name | None = None,
    cause: Cause = "startup",
    tokens: Count | None = None,
    cap: Count | None = None,
    already_loaded: Text = "",
    subagent: bool = False,
    context: Sequence[tuple[Name, Text]] = (),
    task: Text = "",
    job: Name | None = None,
) -> Brief:
    """Say where the work stands, within `tokens` and in at most `cap` bytes.

    `context` holds the name and the text of each of a role's context files, in the order in which they load.
    The theme that `task` belongs to, or else the one of the branch at hand, is told in full.
    `job` names a job of `backstory run`, whose latest runs are told too.
    """
    caller, now = scene.caller, scene.clock()
    tokens = scene.settings.brief_tokens if tokens is None else tokens
    with scene.store.read() as connection:
        found = find_project(connection, project)
        reading = _Reading(
            connection,
            caller,
            # No project's id is 0, so an unknown project has nothing, not all that has no project.
            project_id=found.id if found else 0 if project else None,
            place=project if isinstance(project, Place) else None,
            muted=briefing.muted_ids(connection, caller) | failing_ids(connection, caller),
            files=context,
            loaded=start.Loaded(already_loaded),
            tokens=tokens,
            now=now,
            task=task,
            job=job,
        )
        if subagent:
            sections = reading.notes("rules", "context", "decisions")
        else:
            sections = _for_session(reading, client, session, cause)
    return lay_out(sections, tokens, cap)


@dataclass(frozen=True)
class _Reading:
    connection: Connection
    caller: Caller
    project_id: int | None
    place: Place | None
    muted: set[str]
    files: Sequence[tuple[str, str]]
    loaded: start.Loaded
    tokens: int
    now: datetime
    task: str
    job: str | None
    since: datetime = _EVER

    def notes(self, *shelves: Shelf) -> list[Section]:
        sections = []
        fitting = self.tokens // _TOKENS_PER_NOTE + len(self.muted) + self.loaded.lines + 1
        for shelf in shelves:
            limit = _CORE_NOTES if shelf == "rules" else fitting
            # A resumed session still has the files.
            if shelf == "context" and self.since == _EVER:
                sections.append(start.file_section(self.files, self.loaded, self.tokens))
            found, more = briefing.shelf_notes(
                self.connection,
                self.caller,
                shelf,
                self.project_id,
                since=self.since,
                limit=limit,
                now=self.now,
            )
            heard = [note for note in found if note.id not in self.muted]
            heard = labelled(self.connection, self.caller, heard, Standpoint.at(self.project_id, self.place))
            sections.append(start.note_section(shelf, heard, more, self.loaded, self.tokens))
        return sections

    def themes(self) -> list[Section]:
        """The page of the work at hand, then the index: this project's first, and the latest first."""
        found, more = latest_themes(self.connection, self.caller, self.now, themes.CONSIDERED)
        if not (found := [one for one in found if one.id not in self.muted and one.time > self.since]):
            return []
        here = in_project(self.connection, [theme.id for theme in found], self.project_id)
        found.sort(key=lambda theme: theme.id not in here)
        by_task = themes.theme_for(found, self.task)
        at_hand = by_task or themes.theme_on(found, self.place.branch if self.place else None, here)
        why = f"the theme of this {'task' if by_task else 'branch'}"
        pages = [themes.page_section(at_hand, why)] if at_hand else []
        others = [theme for theme in found if theme is not at_hand]
        return [*pages, themes.index_section(others, more if self.since == _EVER else 0, self.tokens)]

    def earlier_runs(self) -> list[Section]:
        if not self.job:
            return []
        session = schema.sessions.c
        of_job = (session.client == RUN, session.title == self.job, session.project_id == self.project_id)
        in_role = session.agent.is_not_distinct_from(self.caller.agent)
        found = history.list_sessions(self.connection, self.caller, *of_job, in_role, limit=runs.RUNS_TOLD)
        told = [(one, self.turns(one, runs.RUN_SAMPLE)) for one in found if one.key not in self.muted]
        return [runs.runs_section(told, self.tokens)]

    def dreaming(self) -> Section:
        notice = waiting_notice(self.connection, self.caller)
        return Section("", "Dreams", [Line(0, clipped(notice, 300))] if notice else [], core=True)

    def waiting(self) -> Section:
        note = schema.notes.c
        in_reach = note.project_id.is_(None) | (note.project_id == self.project_id)
        pending = (note.status == "pending", in_reach, note.recorded > self.since)
        count = count_notes(self.connection, self.caller, *pending)
        rules = count and count_notes(self.connection, self.caller, *pending, note.kind.in_(CORE_KINDS))
        return start.waiting_section(rules, count - rules)

    def candidates(self, but: Session | None) -> list[Candidate]:
        return [
            candidate
            for candidate in briefing.recent_sessions(self.connection, self.caller, self.project_id)
            if candidate.key not in self.muted and candidate.ended > self.since
            if not (but and candidate.key == but.key)
        ]

    def sessions(self, candidates: list[Candidate]) -> list[Session]:
        keys = [candidate.key for candidate in candidates]
        found = history.list_sessions(self.connection, self.caller, schema.sessions.c.key.in_(keys))
        return sorted(found, key=lambda session: keys.index(session.key))

    def turns(self, session: Session, sample: tuple[Take, ...]) -> list[StoredTurn]:
        return [turn for turn in sample_turns(self.connection, session, sample) if turn.id not in self.muted]

    def digests(self, sessions: list[Session]) -> Iterator[tuple[Session, Digest]]:
        for session in sessions:
            turns = self.turns(session, DIGEST_SAMPLE)
            digest = wrapped_digest(self.connection, self.caller, session, turns, self.now, but=self.muted)
            if not is_trivial(digest):
                yield session, digest

    def restored(self, session: Session, occasion: Occasion) -> list[Section]:
        if session.key in self.muted:
            return []
        return restore_sections(session, self.turns(session, RESTORE_SAMPLE), occasion, self.now, self.tokens)


def _for_session(reading: _Reading, client: str | None, session: str | None, cause: Cause) -> list[Section]:
    connection, caller = reading.connection, reading.caller
    named = [schema.sessions.c.source_id == session, *([schema.sessions.c.client == client] * bool(client))]
    own = next(iter(history.list_sessions(connection, caller, *named, limit=1)), None) if session else None
    client = own.client if own else client
    retired: list[str] = []
    if client and session and cause in ("startup", "resume"):
        briefed = briefing.last_briefed(connection, caller, client, session)
        compacted = briefing.last_compacted(connection, caller, client, session)
        if compacted and (cause == "startup" or (briefed and compacted > briefed)):
            cause = "compact"
        elif cause == "resume" and briefed:
            reading = replace(reading, since=briefed)
            shown = briefing.shown_ids(connection, caller, client, session)
            retired = briefing.retired_since(connection, caller, shown, briefed, reading.now)

    if own and cause == "compact" and (work := reading.restored(own, "compacted")):
        return _around(reading, work)
    candidates, work = reading.candidates(but=own), []
    if own and cause == "resume" and _was_cut_off(reading, own):
        work = reading.restored(own, "resumed")
    elif cause == "startup" and (crashed := _crashed(reading, candidates)):
        work = reading.restored(crashed, "elsewhere")
        candidates = [candidate for candidate in candidates if candidate.key != crashed.key]
    wanted = 1 if work else min(max(reading.tokens // _TOKENS_PER_SESSION, 2), _SESSIONS_READ)
    nearest = reading.sessions(start.nearest_first(candidates, reading.place)[:_SESSIONS_READ])
    digests = list(islice(reading.digests(nearest), wanted))
    passed = nearest.index(digests[-1][0]) + 1 if len(digests) == wanted else len(nearest)
    stopped = start.session_section(digests, len(candidates) - passed, reading.place, reading.now)
    is_window_full = len(candidates) >= briefing.RECENT_SESSIONS - len(reading.muted) - 2
    work.append(replace(stopped, weight=1 if work else stopped.weight, uncounted=is_window_full))
    return [*_around(reading, work), start.retired_section(retired)]


def _around(reading: _Reading, work: list[Section]) -> list[Section]:
    after = reading.notes("tasks", "decisions", "lessons", "index")
    return [
        *reading.notes("rules", "context"),
        *reading.earlier_runs(),
        *work,
        *after,
        *reading.themes(),
        reading.waiting(),
        reading.dreaming(),
    ]


def _was_cut_off(reading: _Reading, session: Session) -> bool:
    turns = sample_turns(reading.connection, session, LAST_TURNS)
    if turns and turns[-1].form == "prompt" and reading.now - turns[-1].time < _JUST_TYPED:
        turns.pop()
    return stopped_mid_turn(turns)


def _crashed(reading: _Reading, candidates: list[Candidate]) -> Session | None:
    """The latest session that a person ran in this worktree, if it has just stopped mid-turn."""
    place = reading.place
    latest = next(
        (one for one in candidates if one.interactive is not False and start.in_worktree(one, place)), None
    )
    if not latest or reading.now - latest.ended > CRASH_WINDOW or not start.on_branch(latest, place):
        return None
    [session] = reading.sessions([latest])
    if not stopped_mid_turn(sample_turns(reading.connection, session, LAST_TURNS)):
        return None
    return next((session for session, digest in reading.digests([session]) if digest.unfinished), None)


@operation
def mark_injected(context: Context, *, client: Name, session: Name, moment: Name, brief: Brief) -> None:
    """Log what a session was given. An empty brief at the moment "start" still counts as its briefing."""
    brief = replace(brief, tokens=min(max(brief.tokens, 0), MAX_TOKENS))
    with context.store.write() as connection:
        if gone := buried(connection, brief.reasons):
            kept = {id: why for id, why in brief.reasons.items() if id not in gone}
            brief = replace(brief, text=WITHHELD, reasons=kept)
        caller, now = context.caller, context.clock()
        details = {"client": client, "moment": moment, "brief": asdict(brief), **briefing.whose_log(caller)}
        events.add_event(
            connection, caller, "injected", now, details, session=session, subjects=brief.reasons
        )


@operation
def last(context: Context, *, session: Name | None = None, limit: Count = 1) -> list[Injection]:
    """List what was injected and why, the latest first."""
    with context.store.read() as connection:
        return briefing.list_injections(connection, context.caller, session, limit)


@operation
def needs_brief(context: Context, *, client: Name, session: Name) -> bool:
    """Whether the session has had no brief, or has lost it in a compaction."""
    with context.store.read() as connection:
        briefed = briefing.last_briefed(connection, context.caller, client, session)
        compacted = briefing.last_compacted(connection, context.caller, client, session)
    return briefed is None or (compacted is not None and compacted > briefed)


@operation
def mute(context: Context, *, id: Name, muted: bool = True) -> None:
    """Keep a note, a turn or a session out of all that is said unasked. A search still finds it."""
    caller, key = context.caller, id.strip()
    with context.store.write() as connection:
        if note := find_note(connection, caller, key):
            key = note.id
        elif not history.turn_among_neighbours(connection, caller, key, before=0, after=0):
            session = history.find_session(connection, caller, key, by_start=True)
            if session is None:
                raise NotFoundError(
                    f"No note, turn or session has the id {id!r}. Nothing was changed. "
                    "`backstory last` gives the ids of what was injected."
                )
            key = session.key
        # The latest holds, and the clock may have gone back.
        last = events.list_events(connection, caller, "mute", limit=1)
        time = max([context.clock(), *(one.time for one in last)])
        events.add_event(connection, caller, "mute", time, {"id": key, "muted": muted}, subjects=[key])
