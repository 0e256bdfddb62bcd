"""A hook that finds no resident starts one, and meanwhile answers by words in its own process."""

import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from backstory.failures import log_error
from backstory.home import data_folder
from backstory.hook import COLD_START_SECONDS, Run
from backstory.local.address import Address
from backstory.local.hook_events import Event, may_brief, read_event
from backstory.local.relay import Relay
from backstory.local.spawn import spawn_resident
from backstory.model.scopes import Caller

PATIENCE = 0.2


def answer_alone(run: Run, relay: Relay) -> None:
    if (event := read_event(relay)) is None:
        return None
    if may_brief(event):
        run.deadline = relay.deadline = run.deadline + COLD_START_SECONDS
    address = Address()
    with ExitStack() as held:
        try:
            address.make_folder()
            Path(address.data).mkdir(mode=0o700, parents=True, exist_ok=True)
            # Twenty hooks that each loaded the store would all miss their deadline, so one at a time does.
            while not _acquired(held, Path(address.data, "start.lock")):
                time.sleep(0.05)
                with suppress(ConnectionError):
                    return run.ask_resident(relay)
            spawn_resident(sweep=True)
        except OSError as error:
            log_error(run.client, error)
        run.waiting_for = "the store, with no resident running"
        return _answer(run, event)


def _acquired(held: ExitStack, path: Path) -> bool:
    try:
        held.enter_context(FileLock(path, timeout=0, mode=0o600))
    except Timeout:
        return False
    return True


def _answer(run: Run, event: Event) -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # These take half a second, which the resident spends on its own start meanwhile.
    from backstory.local.hooks import answer
    from backstory.local.intake import Intake
    from backstory.routing.router import Router

    store = Router.open(Path(data_folder()), Caller(), models="none", patience=PATIENCE)
    intake = Intake(lambda: store)
    run.say(answer(event, store, intake))
    intake.await_marks(2 * PATIENCE)
