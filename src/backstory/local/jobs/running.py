"""One run of a job. Whatever becomes of the memory, the command runs."""

import os
import secrets
import shlex
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from backstory.clients.tool_output import shortened
from backstory.failures import log_error, unexpected
from backstory.home import data_folder
from backstory.local.jobs.child import Ending, run_through
from backstory.local.resident import connect
from backstory.model.errors import BackstoryError, InputError
from backstory.model.history import SessionSource, Turn
from backstory.model.ids import derived_id
from backstory.model.jobs import COMMAND, ENDING, ERRORS, OUTPUT, RUN
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.results import Brief, Recorded
from backstory.model.scopes import Caller
from backstory.repositories.places import locate
from backstory.routing.ignoring import is_ignored
from backstory.routing.mapping import mapped_store
from backstory.routing.opening import open_at
from backstory.settings import PRIVATE, load_settings
from backstory.transport import Transport

BRIEF, BRIEF_FILE = "{brief}", "{brief_file}"
FILE_VARIABLE = "BACKSTORY_BRIEF_FILE"
SERVER_SECONDS, SERVER_RETRIES = 15, 2
_LONGEST_ARGUMENT = 100_000  # Linux takes 128 KiB
_LONGEST_COMMAND, _LONGEST_NAME = 4000, 300


@dataclass(frozen=True, slots=True)
class Job:
    command: Sequence[str]
    caller: Caller
    project: str | Place
    name: str | None = None
    """Runs of one name are told of each other. By default it is the command line."""
    url: str | None = None
    tokens: int | None = None
    on_stdin: bool = False


def run_job(job: Job, warn: Callable[[str], None]) -> Ending:
    run = _Run(job, warn)
    run.attempt(run.begin, "The command runs without its brief.")
    began = time.monotonic()
    ending = _run_briefed(job, run.brief)
    took = time.monotonic() - began
    run.attempt(lambda memory: run.end(memory, ending, took), "How the run ended was not recorded.")
    return ending


def _run_briefed(job: Job, brief: str) -> Ending:
    with tempfile.TemporaryDirectory(prefix="backstory-", ignore_cleanup_errors=True) as folder:
        file = Path(folder, "brief.md")
        file.write_text(brief and f"{brief}\n", encoding="utf-8")
        # Only a whole argument becomes the brief. Inside one, as in `sh -c`, stored text could run as code.
        program, *words = job.command
        words = [brief if word == BRIEF else word.replace(BRIEF_FILE, str(file)) for word in words]
        # Into a pipe, Python would hold its output back until it ends.
        env = {"PYTHONUNBUFFERED": "1", **os.environ, FILE_VARIABLE: str(file)}
        env |= {"BACKSTORY_AGENT": job.caller.agent} if job.caller.agent else {}
        with file.open("rb") as opened:
            return run_through([program, *words], env, opened if job.on_stdin else None)


class _Run:
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        self._job, self._warn, self.brief = job, warn, ""
        line = redact(shlex.join(job.command))
        self._name = redact(job.name) if job.name else _name_of(line)
        self._began = now = datetime.now(UTC)
        self._command = Turn(COMMAND, "command", RUN, shortened(line, _LONGEST_COMMAND), now)
        self._session = SessionSource(
            RUN,
            f"{now:%Y%m%dT%H%M%S}-{secrets.token_hex(4)}",
            folder=job.project.worktree or job.project.folder if isinstance(job.project, Place) else None,
            title=self._name,
            interactive=False,
            time=now,
        )

    def attempt(self, work: Callable[[Transport], None], otherwise: str) -> None:
        """The memory is not held open while the command runs, and may be back by its end."""
        try:
            with closing(self._reach()) as memory:
                work(memory)
        except Exception as error:  # no fault of ours may cost the job its run or its status
            log_error(RUN, error)
            why = str(error) if isinstance(error, BackstoryError | OSError) else unexpected(error)
            self._warn(f"{otherwise} {why}")

    def begin(self, memory: Transport) -> None:
        job = self._job
        cap = _LONGEST_ARGUMENT if BRIEF in job.command else None
        # A command line may hold a prompt, which a pause keeps from a server.
        name = None if not job.name and _was_paused(since=self._began) else self._name
        asked = {"project": job.project, "job": name, "tokens": job.tokens, "cap": cap}
        self.brief = memory.call("brief", Brief, **asked).text
        try:
            # Now, so that the next run knows of this one even if we are killed.
            self._record(memory, [])
        except BackstoryError:
            return  # the end of the run tries again, and says why it cannot

    def end(self, memory: Transport, ending: Ending, took: float) -> None:
        now = datetime.now(UTC)
        said = {OUTPUT: ending.out.text(), ERRORS: ending.errors.text()}
        turns = [Turn(id, "tool", id, text, now) for id, text in said.items() if text]
        verdict = f"{self._name} {_verdict(ending, timedelta(seconds=round(took)))}."
        turns.append(Turn(ENDING, "tool", RUN, verdict, now, exit_code=ending.status))
        if self._record(memory, turns).known > len(turns):
            raise InputError("The run was forgotten.")
        memory.call("embed", int)

    def _record(self, memory: Transport, turns: list[Turn]) -> Recorded:
        _require_not_ignored(self._job.caller.folder)
        # Output bears no times, so nothing tells which of it was printed in the pause.
        if _was_paused(since=self._began):
            raise InputError("Capture was paused during the run.")
        turns = [self._command, *turns]
        return memory.call("capture", Recorded, session=self._session, turns=turns, project=self._job.project)

    def _reach(self) -> Transport:
        caller = self._job.caller
        if self._job.url:
            from backstory.transport.over_http import OverHttp

            _require_not_ignored(caller.folder)
            server, _ = open_at(self._job.url, caller)
            return server.within(SERVER_SECONDS, SERVER_RETRIES) if isinstance(server, OverHttp) else server
        mapped = mapped_store(load_settings(Path(data_folder())), caller.folder)
        if mapped and caller.store not in (None, mapped):
            raise InputError(f"What is said in this folder goes to the store {mapped!r}. Leave --store out.")
        return connect(replace(caller, store=caller.store or mapped), models="present")


def _require_not_ignored(folder: str | None) -> None:
    if folder and is_ignored(load_settings(Path(data_folder())).ignore, folder, locate(folder)):
        raise InputError("The setting `ignore` covers this folder.")


def _was_paused(since: datetime) -> bool:
    """The pauses are this machine's, whichever store takes the run. A borrowed one is given no store."""
    # These load SQLAlchemy.
    from backstory.operations.upkeep import pauses
    from backstory.store.backend import FILE_NAME
    from backstory.store.database import Store

    data = Path(data_folder())
    private = load_settings(data).store_location(data, PRIVATE)
    if isinstance(private, Path) and not (private / FILE_NAME).exists():
        return False
    with closing(Store(private, folder=data)) as store, store.read() as connection:
        paused = pauses(connection, Caller())
    return paused.now or any(since <= one.time <= datetime.now(UTC) for one in paused.switches)


def _name_of(line: str) -> str:
    """Two long prompts may begin alike."""
    if len(line) <= _LONGEST_NAME:
        return line
    return f"{shortened(line, _LONGEST_NAME)} ({derived_id('', line)[:6]})"


def _verdict(ending: Ending, took: timedelta) -> str:
    if ending.unstarted:
        return f"failed to start: {ending.unstarted}"
    if ending.signal:
        return f"was stopped by {ending.signal} after {took}"
    return f"{'failed' if ending.status else 'succeeded'} with exit code {ending.status} after {took}"
