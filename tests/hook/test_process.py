import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from backstory import Memory
from backstory.local.address import Address
from backstory.local.hooks import recent_failures
from backstory.local.relay import PAYLOAD_BYTES
from backstory.local.resident import resident_info, start_resident
from tests.residents import (
    PROGRAM,
    UNHURRIED,
    eventually,
    hook,
    payload,
    write_session,
)

DECISION = "Invoices are numbered per tenant"
START = payload("SessionStart")
BAD_INPUT = [b"", b"[]", b'{"cut', bytes(range(256)), b"[" * 100_000]
# Where no resident takes part in what is tested, its start would cost more than the test.
ALONE = [
    *UNHURRIED[:-1],
    f"import backstory.local.spawn as spawn; spawn.spawn_resident = lambda sweep: None; {UNHURRIED[-1]}",
]


def why():
    return recent_failures()[0].why


def test_the_first_hook_answers_alone_and_leaves_a_resident_that_sweeps(memory, home, tmp_path):
    memory.remember(DECISION, kind="decision")
    write_session(home, "missed", "Move the refund webhook")
    (tmp_path / "backstory").mkdir()
    (tmp_path / "backstory/__init__.py").write_text("raise SystemExit(3)", encoding="utf-8")
    folder = os.environ["BACKSTORY_HOME"]
    elsewhere = os.environ | {"BACKSTORY_HOME": str(home / "other"), "TMPDIR": str(tmp_path)}

    text = hook(START, "claude-code", "--home", folder, program=UNHURRIED, cwd=tmp_path, env=elsewhere)

    assert DECISION in text
    process = psutil.Process(eventually(resident_info).pid)
    assert process.cwd() == tmp_path.anchor
    assert eventually(memory.sessions)[0].id == "missed"
    assert not (home / "other").exists()


def test_twenty_hooks_at_once_leave_one_resident(memory, home):
    memory.remember(DECISION, kind="decision")

    with ThreadPoolExecutor(20) as pool:
        starts = [payload("SessionStart", f"s{number}") for number in range(20)]
        texts = list(pool.map(lambda start: hook(start, program=UNHURRIED), starts))

    def residents():
        commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
        return [words for words in commands if "resident" in words and str(home / "backstory") in words]

    assert all(DECISION in text for text in texts)
    eventually(lambda: len(residents()) == 1)


def test_a_warm_hook_imports_almost_nothing():
    assert start_resident()

    def imported(code, *arguments):
        command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
        lines = subprocess.run(command, input=START, capture_output=True).stderr.decode().splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    added = imported("from backstory.__main__ import main; main()", "hook", "codex") - imported("pass")

    built_in = {"_socket", "_blake2", "atexit", "gc"}
    assert "backstory.hook" in added
    assert {name for name in added if not name.startswith("backstory")} <= built_in


@pytest.mark.parametrize("warm", [False, True])
def test_bad_input_is_met_with_silence_and_logged(warm):
    if warm:
        start_resident()
    for given in BAD_INPUT:
        assert hook(given, program=UNHURRIED) == ""
        assert f"({len(given):,} bytes) is not a JSON object" in why()
    assert hook(START, "vscode", program=UNHURRIED) == ""
    assert "Name one of claude-code" in why()
    assert hook(b" " * (PAYLOAD_BYTES + 1), program=UNHURRIED) == ""
    assert "over the limit" in why()
    assert bool(resident_info()) is warm


@pytest.mark.parametrize("arguments", [[], ["--help"], ["codex", "more"], ["codex", "--home"]])
def test_bad_arguments_are_logged(arguments):
    done = subprocess.run([*PROGRAM, "hook", *arguments], input=b"", capture_output=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert "wrong arguments" in why()


def test_odd_fields_fail_nothing(memory, home):
    assert start_resident()
    memory.remember(DECISION, kind="decision")
    os.mkfifo(home / "pipe")
    for odd in ("a\0b", "/a\0b", "/\ud800", "/" + "x" * 5000, str(home / "pipe"), str(home)):
        assert DECISION in hook(payload("SessionStart", folder=odd, transcript=odd), program=UNHURRIED)
    assert recent_failures() == []


def test_stdin_that_is_never_closed_ends_at_the_deadline():
    with subprocess.Popen([*PROGRAM, "hook", "codex"], stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0
    assert "close stdin" in why()


@pytest.mark.parametrize("redirection", [">&-", "<&- >&- 2>&-", "| true"])
def test_closed_streams_harm_nothing(memory, redirection):
    memory.remember(DECISION, kind="decision")
    script = f'set -o pipefail; "$@" {redirection}'

    done = subprocess.run(["bash", "-c", script, "-", *ALONE, "hook", "codex"], input=START)

    assert done.returncode == 0
    assert [note.text for note in memory.notes()] == [DECISION]


@pytest.mark.parametrize("name", ["backstory.db", "settings.toml"])
def test_a_corrupt_file_is_named_in_the_log(home, name):
    (home / "backstory").mkdir()
    (home / "backstory" / name).write_bytes(b"not what it should be " * 100)

    assert hook(START, program=ALONE) == ""
    assert name in why()


def test_a_hung_resident_is_given_up_on():
    resident = start_resident()
    os.kill(resident.pid, signal.SIGSTOP)
    try:
        assert hook(START, timeout=30) == ""
    finally:
        os.kill(resident.pid, signal.SIGCONT)
    assert "waiting for the resident" in why()


def test_a_kill_right_after_a_stop_loses_nothing(home):
    resident = start_resident()
    path = write_session(home, "a", "Move the refund webhook")
    hook(payload("Stop", "a", transcript=path))
    os.kill(resident.pid, signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(resident.pid))
    assert os.access(Address().socket, os.F_OK)

    hook(payload("SessionStart", "b"), program=UNHURRIED)

    assert eventually(resident_info).pid != resident.pid
    with Memory.open() as memory:
        assert [session.turns for session in eventually(memory.sessions)] == [2]
