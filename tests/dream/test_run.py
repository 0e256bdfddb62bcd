import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from backstory import ConflictError
from backstory.dream.step import Step
from backstory.model.dreams import Dream, DreamStatus
from backstory.store import jobs
from backstory.store.notes import find_note
from tests.dream.dreaming import both, dream, dreamed
from tests.dream.engine import PAGES, add, proposing, standing
from tests.residents import eventually
from tests.turns import apart, turn

pytestmark = pytest.mark.backends("sqlite")


def noting(read, then=lambda: None):
    def observe(session, turns):
        read.append(session.id)
        then()
        return []

    return Step("noting", lambda snapshot: [], observe)


@both
def test_only_what_is_new_or_has_grown_is_read(memory, transport):
    read, given = [], []
    steps = noting(read), Step("notes", lambda snapshot: given.extend(snapshot.notes) or [add("Dreamt")])
    memory.record([turn("one", session="a"), turn("two", session="b")])
    first = memory.remember("First")
    dream(transport, *steps)
    memory.record([turn("three", session="b")])
    second = memory.remember("Second")

    assert [dreamed(transport, *steps).sessions for _ in range(2)] == [1, 0]
    assert sorted(read) == ["a", "b", "b"]
    assert [note.id for note in given] == [first.id, second.id]


def test_a_session_that_grows_before_the_changes_are_applied_is_dreamed_again(memory, transport):
    memory.record([turn("one")])
    dreamed(transport, PAGES, apply=False)
    memory.record([turn("two")])
    transport.call("apply_dream", Dream)

    assert [change.text for change in dream(transport, PAGES)] == ["one\ntwo"]


@both
def test_a_cancelled_dream_changes_nothing_and_the_next_goes_on(memory, transport, monkeypatch):
    memory.record(apart("one", "two", "three"))
    read, beats, renew = [], [], jobs.renew
    monkeypatch.setattr(jobs, "renew", lambda *given: beats.append(renew(*given)) or beats[-1])

    def cancel():
        with pytest.raises(ConflictError, match="running already"):
            dream(transport)
        assert transport.call("cancel_dream", object)
        eventually(lambda: beats.count(False) > 1)

    stopped = dreamed(transport, noting(read, cancel), PAGES)

    assert (stopped.ending, len(read), memory.notes()) == ("cancelled", 1, [])
    assert len(dream(transport, noting(read), PAGES)) == 1
    assert len(read) == len(set(read)) == 3


@both
def test_a_long_step_is_cancelled_in_its_middle(memory, transport):
    def endless(snapshot):
        transport.call("cancel_dream", object)
        eventually(lambda: find_note(snapshot.connection, snapshot.caller, "n-never"))

    assert dreamed(transport, Step("endless", endless)).ending == "cancelled"
    assert len(dream(transport, proposing(add("Dreamt")))) == 1


def test_a_failure_is_told_without_its_words_until_a_dream_succeeds(memory, transport):
    memory.record([turn("one")])
    with pytest.raises(KeyError):
        dream(transport, Step("broken", lambda snapshot: {}["quokka"]))

    notice = transport.call("dream_status", DreamStatus).notice
    assert "KeyError" in notice
    assert "quokka" not in notice
    assert dreamed(transport, PAGES).sessions == 1
    assert transport.call("dream_status", DreamStatus).notice is None


KILLED = """
import os, sys
from pathlib import Path
from backstory.dream.step import Step
from backstory.model.scopes import Caller
from backstory.store import dreamed
from backstory.transport.in_process import InProcess
from tests.dream.dreaming import dream
from tests.dream.engine import PAGES

def die(*_):
    os.kill(os.getpid(), 9)

dreamed.mark_dreamed = die  # the last thing that applying does
steps = [PAGES, Step("dying", die)] if sys.argv[1] == "dreaming" else [PAGES]
dream(InProcess.open(Path(os.environ["BACKSTORY_HOME"]), Caller()), *steps)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("when", ["dreaming", "applying"])
def test_a_killed_dream_changes_nothing(memory, transport, when):
    memory.record(apart("one", "two"))
    memory.remember("Kept")
    before = standing(transport)

    ended = subprocess.run([sys.executable, "-c", KILLED, when], cwd=Path(__file__).parents[2], check=False)

    assert ended.returncode == -signal.SIGKILL
    assert standing(transport) == before
    assert transport.call("dream_progress", object) is None
    assert len(dream(transport, PAGES, proposing())) == 1


@both
def test_a_job_has_one_holder_until_its_lease_runs_out(transport):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    later = now + timedelta(seconds=10)
    with transport.context.store.write() as connection:
        assert jobs.claim(connection, "job", "a", now, 10)
        assert not jobs.claim(connection, "job", "b", now, 10)
        assert jobs.claim(connection, "job", "b", later, 10)
        assert not jobs.renew(connection, "job", "a", later, 10)
        jobs.release(connection, "job", "a")
        assert jobs.running(connection, "job", later).holder == "b"
