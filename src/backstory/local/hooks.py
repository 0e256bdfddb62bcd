"""What a hook does at each moment of a session, in the resident or in its own process."""

import json
import time
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from backstory.clients.base import Cause, Moment
from backstory.clients.launching import QUIET_VARIABLE
from backstory.failures import log_error, log_files
from backstory.local.hook_events import Event, first_to_speak, may_brief
from backstory.local.intake import Intake
from backstory.local.transcripts import Transcript
from backstory.model.errors import BackstoryError, NotFoundError
from backstory.model.framing import framed
from backstory.model.projects import Place
from backstory.model.results import Brief, Detail, StoredTurn
from backstory.model.validation import MAX_QUERY
from backstory.repositories.places import locate
from backstory.routing.ignoring import is_ignored

if TYPE_CHECKING:
    from backstory.routing.router import Router

# How long each moment waits for capture, which goes on after that.
CAPTURE_SECONDS: dict[Moment, float] = {
    "start": 1.5,
    "stop": 1,
    "subagent": 0.3,
    "prompt": 0.3,
    "command": 0.3,
}
_ANSWER_SECONDS = 0.6
_MARK_SECONDS = 0.1
# Left for this machine's memory, when a server has not answered.
_AT_HOME_SECONDS = 0.35
_UNREACHED = (
    "The team's memory (the store {}) was not reached, so its rules and decisions are missing here. "
    "`backstory doctor` says why."
)
_LOADED_BYTES = 2**18
_RECENT_TURNS = 50


@dataclass(frozen=True, slots=True)
class Failure:
    time: datetime
    client: str
    """`resident` for its own start and its background work."""
    why: str


def recent_failures(limit: int = 20) -> list[Failure]:
    """The latest first."""
    failures = []
    for path in log_files():
        with suppress(OSError):
            for line in Path(path).read_text(encoding="utf-8", errors="replace").splitlines():
                with suppress(ValueError, OverflowError):
                    seconds, client, why = line.split("\t")
                    failures.append(Failure(datetime.fromtimestamp(float(seconds), UTC), client, why))
    return failures[::-1][:limit]


def answer(event: Event, store: "Router", intake: Intake) -> bytes:
    """Capture what the event has made ready, and return what the hook is to print."""
    call = event.call
    store = store.acting_for(event.caller).unasked(until=event.relay.deadline - _AT_HOME_SECONDS)
    place = locate(call.folder) if call.folder else None
    if is_ignored(store.settings.ignore, call.folder, place):
        return b""
    path = call.transcript
    transcript = Transcript(path, event.client) if path and path.is_absolute() else None
    # In a pause too: turns without times are dated by their file, so they must be passed over before it ends.
    _capture(event, transcript, intake)
    if (
        event.hooks.reply(call, "") is None
        or event.relay.env.get(QUIET_VARIABLE)
        or store.call("paused", bool)
    ):
        return b""
    store = store.in_session(event.client, call.session, transcript.first_folder if transcript else None)
    marked = intake.await_marks(_MARK_SECONDS, (event.client, call.session))
    try:
        moment, brief = _Recall(event, store, place).for_moment(marked=marked)
    except BackstoryError as error:
        if not store.is_remote:
            raise
        log_error(event.client, error)
        # The mark follows this store too, so what is said from here never reaches the server.
        store, unreached = store.at_home(), _UNREACHED.format(store.name)
        moment, brief = _Recall(event, store, place, unreached).for_moment(marked=marked)
    # Past the deadline the hook is gone, and the session must not count as having been told.
    if time.time() > event.relay.deadline or (brief.text and not first_to_speak(event.relay)):
        return b""
    # An empty brief at a first prompt is marked too, or every later prompt would ask for it again.
    if brief.text or moment != call.moment:
        intake.mark(store.caller, event.client, call.session, moment, brief)
    return json.dumps(event.hooks.reply(call, brief.text)).encode() + b"\n" if brief.text else b""


def capture_seconds(event: Event) -> float:
    left = event.relay.deadline - time.time() - _ANSWER_SECONDS
    return max(0, min(CAPTURE_SECONDS[event.call.moment], left))


def _capture(event: Event, transcript: Transcript | None, intake: Intake) -> None:
    captures = intake.catch_up() if may_brief(event) else []
    if transcript:
        captures.append(intake.hand_over(transcript, event.caller))
    wait(captures, capture_seconds(event))


class _Recall:
    def __init__(self, event: Event, store: "Router", place: Place | None, notice: str = "") -> None:
        self._event, self._call, self._store, self._notice = event, event.call, store, notice
        self._whose = {"client": event.client, "session": event.call.session}
        self._where = {"project": place, **self._whose}

    def for_moment(self, *, marked: bool) -> tuple[Moment, Brief]:
        """Return what to inject, and the moment to record it under."""
        moment, late = self._call.moment, self._event.hooks.briefs_at_first_prompt
        if moment == "subagent" or (moment == "start" and not late):
            return moment, self._brief(self._call.cause)
        if moment == "prompt":
            if late and marked and self._store.call("needs_brief", bool, **self._whose):
                compacted = any(turn.form == "compaction" for turn in self._latest_turns())
                return "start", self._brief("compact" if compacted else "startup")
            return moment, self._suggestion()
        if moment == "command":
            failure = {
                "command": self._call.command,
                "output": self._call.output,
                "cap": self._event.hooks.cap,
            }
            # Most output names no known error, which is quicker to see than whether the command failed.
            if (fix := self._store.call("fix", Brief, **failure, **self._where)).text and self._has_failed():
                return moment, fix
        return moment, Brief()

    def _brief(self, cause: Cause) -> Brief:
        notice = f"{framed(self._notice)}\n" if self._notice else ""
        brief = self._store.call(
            "brief",
            Brief,
            cause=cause,
            task=self._call.prompt[:MAX_QUERY],
            cap=self._event.hooks.cap - len(notice.encode()),
            already_loaded=self._already_loaded(),
            subagent=self._call.moment == "subagent",
            **self._where,
        )
        return replace(brief, text=(notice + brief.text).rstrip()) if notice else brief

    def _already_loaded(self) -> str:
        texts = []
        with suppress(OSError, ValueError):  # a folder that cannot be entered, or named
            folder = self._call.folder
            for path in self._event.hooks.context_files(self._event.machine, Path(folder)) if folder else []:
                with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
                    texts.append(file.read(_LOADED_BYTES))
        return "\n".join(texts)

    def _suggestion(self) -> Brief:
        prompt = self._call.prompt[:MAX_QUERY]
        return self._store.call("suggest", Brief, prompt=prompt, cap=self._event.hooks.cap, **self._where)

    def _has_failed(self) -> bool:
        if self._call.failed is not None:
            return self._call.failed
        return any(turn.exit_code for turn in self._latest_turns() if turn.source_id == self._call.call_id)

    def _latest_turns(self) -> tuple[StoredTurn, ...]:
        try:
            session = self._store.call("show", Detail, id=self._call.session, limit=0).session
        except NotFoundError:
            return ()
        offset = max(session.turns - _RECENT_TURNS, 0) if session else 0
        return self._store.call("show", Detail, id=self._call.session, offset=offset).turns
