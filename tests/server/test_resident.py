import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from backstory import ConflictError, InputError, Memory, NotFoundError
from backstory.clients.base import Machine
from backstory.local import resident as lifecycle
from backstory.local.address import Address
from backstory.local.hooks import recent_failures
from backstory.local.ingest import ingest
from backstory.local.resident import connect, resident_info, start_resident, stop_resident
from backstory.model.projects import Place
from backstory.model.results import Status
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.settings import Settings
from backstory.transport.over_socket import BODY_BYTES
from tests.residents import (
    UNHURRIED,
    eventually,
    hook,
    payload,
    write_session,
)
from tests.turns import turn


@pytest.fixture
def pid():
    return start_resident().pid


@pytest.fixture
def remote(pid):
    with Memory(connect(Caller())) as memory:
        yield memory


def has_left(pid):
    return eventually(lambda: not psutil.pid_exists(pid))


def raw_status(request):
    address = Address()
    port = address.read_card()[1]
    with socket.socket(socket.AF_INET if port else socket.AF_UNIX) as link:
        link.connect(("127.0.0.1", port) if port else address.socket)
        link.sendall(request.encode())
        return int(link.recv(100).split()[1])


def test_results_and_errors_are_those_of_the_store_itself(remote, memory, home):
    texts = ["Staging shares the billing database", "Half a pair \ud83d and a \0", "請求書"]
    assert remote.record((turn(text) for text in texts), project=Place("shop", "/shop")).added == 3
    old = remote.remember("Deploys go to Heroku", kind="decision")
    remote.remember("Deploys go to Fly.io", kind="decision", supersedes=old.id)

    assert remote.show("s1") == memory.show("s1")
    assert remote.notes(retired=True) == memory.notes(retired=True)
    assert remote.search("billing")[0].text == texts[0]
    with pytest.raises(ConflictError, match="already superseded"):
        remote.remember("Deploys go to Render", supersedes=old.id)
    with pytest.raises(NotFoundError, match="n-none"):
        remote.show("n-none")
    for wrong in (-1, object()):
        with pytest.raises(InputError, match="wrong argument"):
            remote.search("billing", limit=wrong)

    with closing(connect(Caller(agent="code reviewer/ü"))) as reviewer:
        assert not isinstance(reviewer, Router)
        assert Memory(reviewer).remember("Check the tests first", layer="agent").agent == "code reviewer/ü"
        write_session(home, "a", "Add refunds")
        assert ingest(reviewer, Machine(home), Settings()).turns == 2
    assert "Check the tests first" not in [note.text for note in remote.notes()]


def test_wrong_requests_are_refused(pid):
    address = Address()
    bodies = [b"{", b"[]", b'{"context": 1}', b'{"unknown": 1}']
    assert [address.post("/v1/status", body, 30)[0] for body in bodies] == [400] * 4
    status, reply = address.post("/v1/nothing", b"", 30)
    assert (status, json.loads(reply)["error"]) == (404, "NotFoundError")
    head = f"POST /v1/record HTTP/1.0\r\nAuthorization: Bearer {address.read_card()[2]}\r\n"
    assert raw_status(f"{head}Content-Length: {BODY_BYTES + 1}\r\n\r\n") == 413
    assert {Path(path).stat().st_mode & 0o077 for path in (address.folder, address.socket, address.card)} == {
        0
    }


def test_on_loopback_a_token_is_needed():
    code = "from backstory.server import run_resident; run_resident(loopback=True)"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            assert eventually(resident_info).pid == process.pid
            assert not Path(Address().socket).exists()
            assert raw_status("POST /stop HTTP/1.0\r\nAuthorization: Bearer wrong\r\n\r\n") == 401
            assert raw_status("POST /v1/status HTTP/1.0\r\n\r\n") == 401
            with Memory(connect(Caller())) as memory:
                memory.remember("Deploys go to Fly.io", kind="decision")
            assert "Fly.io" in hook(payload("SessionStart"), program=UNHURRIED)
        finally:
            assert stop_resident()
        assert process.wait(30) == 0


def test_a_folder_that_others_can_enter_is_not_used(tmp_path):
    address = Address()
    address.folder = str(tmp_path)
    tmp_path.chmod(0o777)

    for use in (address.make_folder, address.read_card):
        with pytest.raises(PermissionError, match="only you"):
            use()


def test_the_address_is_short_and_depends_on_the_store_and_the_version_alone(home, monkeypatch):
    first = Address().socket
    monkeypatch.setenv("TMPDIR", str(home))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home))
    (home / "link").symlink_to(home / "backstory")
    monkeypatch.setenv("BACKSTORY_HOME", str(home / "link"))
    assert Address().socket == first
    monkeypatch.setattr("backstory.local.address.__version__", "99")
    assert Address().socket != first
    monkeypatch.setenv("BACKSTORY_HOME", str(home / ("long" * 50)))
    assert len(Address().socket) < 60


def test_a_stop_waits_and_an_open_transport_carries_on(remote, pid):
    assert start_resident().pid == pid
    assert stop_resident()
    assert resident_info() is None
    assert not stop_resident()
    assert remote.remember("Deploys go to Fly.io").status == "current"


def test_a_hung_resident_can_be_stopped(pid, monkeypatch):
    monkeypatch.setattr(lifecycle, "ANSWER_SECONDS", 1)
    os.kill(pid, signal.SIGSTOP)

    assert stop_resident()
    assert has_left(pid)


def test_it_notices_settings_and_leaves_when_idle(remote, pid, home):
    settings = home / "backstory/settings.toml"
    settings.write_text("idle_seconds = [", encoding="utf-8")
    with pytest.raises(InputError, match=r"settings\.toml"):
        remote.notes()
    settings.write_text("idle_seconds = 0.1", encoding="utf-8")

    assert has_left(pid)
    assert not Path(Address().socket).exists()


def test_it_leaves_with_its_folder_and_does_not_bring_it_back(pid, home):
    shutil.rmtree(home / "backstory")

    assert has_left(pid)
    assert not (home / "backstory").exists()


def test_a_replaced_store_is_never_answered_from_the_old_one(remote, pid, home):
    remote.remember("From the old store")
    with Memory.open(home / "restored") as restored:
        restored.remember("From the restored store")
    (home / "backstory").rename(home / "old")
    (home / "restored").rename(home / "backstory")

    assert [note.text for note in remote.notes()] == ["From the restored store"]
    assert has_left(pid)


def test_one_that_cannot_start_says_why(home):
    (home / "backstory").mkdir()
    (home / "backstory/backstory.db").write_bytes(b"damaged " * 100)

    assert start_resident() is None
    assert "not a database" in recent_failures()[0].why


def test_it_sweeps_for_a_hook_only_and_looks_where_the_hook_would(home, tmp_path):
    write_session(tmp_path, "moved", "Add refunds")
    write_session(home, "usual", "Add invoices")
    with closing(connect(Caller(), start=True)) as transport:
        assert Memory(transport).search("refunds") == []

        hook(payload("Stop"), env=os.environ | {"CLAUDE_CONFIG_DIR": str(tmp_path / ".claude")})

        assert [session.id for session in eventually(Memory(transport).sessions)] == ["moved"]
        eventually(lambda: transport.call("status", Status).unembedded == 0)
