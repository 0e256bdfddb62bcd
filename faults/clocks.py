"""Jump the clock forwards and backwards between two uses of a store."""

import random
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine

from backstory import Memory
from backstory.home import data_folder
from backstory.local.dreaming import is_due
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from faults import expect, live_in
from faults.driving import command, take_in_history
from faults.invented import RULE, write_transcript
from faults.soundness import require_sound, rows

Jump = Callable[[], None]
LONG = (timedelta(days=400), timedelta(days=-400))
_START = datetime(2026, 6, 1, tzinfo=UTC)


def campaign(folder: Path, seed: int) -> dict[str, object]:
    rng = random.Random(seed)
    seeded = [
        sign * timedelta(minutes=2 ** rng.uniform(*powers))
        for sign in (1, -1)
        for powers in ((3, 10), (12, 22))
    ]
    jumps = [*LONG, *seeded]
    for number, (story, by) in enumerate((story, by) for story in STORIES for by in jumps):
        live_in(folder / str(number))
        tell(story, by)
    return {"stories": len(STORIES), "jumps in each": len(jumps)}


def tell(story: Callable[[Jump], None], by: timedelta) -> None:
    with time_machine.travel(_START) as clock:
        try:
            story(lambda: clock.shift(by))
        except Exception as error:
            error.add_note(f"In {story.__name__}, with a jump of {by}.")
            raise
    require_sound()


def _say(session: str) -> None:
    write_transcript(session, [f"Said in {session}"], datetime.now(UTC))


def _captured() -> set[str]:
    take_in_history()
    return {text.removeprefix("Said in ") for (text,) in rows("SELECT text FROM turns")}


def the_last_write_is_current(jump: Jump) -> None:
    with Memory.open() as memory:
        rule = memory.remember(RULE, kind="rule")
        with time_machine.travel(datetime.now(UTC) - timedelta(days=9000)):
            memory.remember("Deploys go to Heroku", subject="deploys")
        memory.remember("Deploys go to Fly.io", subject="deploys")
        jump()
        expect(RULE in memory.brief(), "A rule left the brief.")
        for host in ("Heroku", "Render"):
            text = memory.remember(f"Deploys go to {host}", subject="deploys").text
            expect([note.text for note in memory.notes(kind="fact")] == [text], "An older value won.")
            expect(memory.search("where do deploys go?")[0].text == text, "A search gave an older value.")
        memory.edit(rule.id, "Invoices are numbered per year")
        expect("per year" in memory.brief(), "An edit is not in the brief.")


def a_pause_holds(jump: Jump) -> None:
    _switch("pause")
    _switch("unpause")
    jump()
    _switch("pause")
    _say("a pause")
    _switch("unpause")
    _say("the open")
    expect((found := _captured()) == {"the open"}, f"Captured: {found}")


def a_pause_ends(jump: Jump) -> None:
    _switch("pause")
    jump()
    _switch("unpause")
    _say("the open")
    expect(not command("status")["paused"] and _captured() == {"the open"}, "Capture stays paused.")


def a_mute_ends(jump: Jump) -> None:
    with Memory.open() as memory:
        note = memory.remember(RULE, kind="decision")
        _call("mute", id=note.id)
        jump()
        _call("mute", id=note.id, muted=False)
        expect(RULE in memory.brief(), "The note stays muted.")


def capture_goes_on_after_forgetting(jump: Jump) -> None:
    _say("the past")
    take_in_history()
    command("forget", "--everything", "--yes")
    forgotten_at = datetime.now(UTC)
    jump()
    _say("the present")
    # After a short step back, new work cannot be told from what was forgotten.
    is_unclear = timedelta() < forgotten_at - datetime.now(UTC) < timedelta(days=1)
    expect((found := _captured()) == (set() if is_unclear else {"the present"}), f"Captured: {found}")


def the_latest_backup_is_restored(jump: Jump) -> None:
    with Memory.open() as memory:
        for number in range(5):
            memory.remember(f"Service {number} is up")
            command("backup")
            if number == 2:
                jump()
    expect(command("restore", "--yes")["notes"] == 5, "An older backup was restored.")


def dreams_stay_nightly(jump: Jump) -> None:
    _call("keep_check_up")
    before = datetime.now(UTC)
    jump()
    with closing(Router.open(Path(data_folder()), Caller(), models="none")) as router:
        expect(is_due(router) or abs(datetime.now(UTC) - before) < timedelta(days=1), "No dream is due.")
        _call("keep_check_up")
        expect(not is_due(router), "A dream is due again at once.")


def the_vault_stays_in_step(jump: Jump) -> None:
    with Memory.open() as memory:
        typed, stored = memory.remember("Builds need Node 20"), memory.remember(RULE)
        vault = Path(memory.sync_vault().folder)
        jump()
        (vault / typed.path).write_bytes((vault / typed.path).read_bytes().replace(b"Node 20", b"Node 22"))
        memory.edit(stored.id, "Invoices are numbered per year")
        memory.sync_vault()
        expect(memory.history(typed.id)[-1].text == "Builds need Node 22", "A typed edit was missed.")
        expect(b"per year" in (vault / stored.path).read_bytes(), "A file stayed behind.")


def _switch(which: str) -> None:
    _call("pause", paused=which == "pause")


def _call(operation: str, **arguments: object) -> None:
    with closing(Router.open(Path(data_folder()), Caller(), models="none")) as router:
        router.call(operation, object, **arguments)


STORIES = (
    the_last_write_is_current,
    a_pause_holds,
    a_pause_ends,
    a_mute_ends,
    capture_goes_on_after_forgetting,
    the_latest_backup_is_restored,
    dreams_stay_nightly,
    the_vault_stays_in_step,
)
