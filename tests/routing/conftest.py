"""A real server behind a relay that keeps every byte, and machines that use it."""

import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, suppress

import pytest

from backstory.local import hooks
from backstory.local.hook_events import read_event
from backstory.local.intake import Intake
from backstory.local.relay import Relay
from backstory.local.resident import stop_resident
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.cli.conftest import bare_machine, run  # noqa: F401 - fixtures
from tests.residents import injected, payload
from tests.serving import serving_folder


class Wire:
    """`state` is "up", "down", "hanging", or "deaf", in which a capture arrives and its reply is lost."""

    def __init__(self, url):
        self._to = "127.0.0.1", int(url.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.received, self.state, self._links = bytearray(), "up", []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._to)
                self._links += [near, far]
                for link in (near, far):
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._inward, args=[near, far], daemon=True).start()
                threading.Thread(target=self._outward, args=[near, far], daemon=True).start()

    def _inward(self, near, far):
        with suppress(OSError):
            while (piece := near.recv(2**16)) and self.state != "down":
                # Decided first, or a test that has seen the piece could let half of a request through.
                passes = self.state != "hanging"
                self.received += piece
                if passes:
                    far.sendall(piece)
            near.shutdown(socket.SHUT_RDWR)

    def _outward(self, near, far):
        with suppress(OSError):
            while (piece := far.recv(2**16)) and not (self.state == "deaf" and b'"added"' in piece):
                near.sendall(piece)
            near.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for link in self._links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self):
        for link in (self._listener, *self._links):
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
            link.close()


@pytest.fixture
def served(tmp_path_factory):
    with serving_folder(tmp_path_factory.mktemp("server"), models="none", requests_per_minute=0) as served:
        yield served


@pytest.fixture
def wire(served):
    with closing(Wire(served.url)) as wire:
        yield wire


@pytest.fixture
def team(served):
    """The server's store, as Alice sees it."""
    return served.with_key(served.key("alice"))


class Laptop:
    def __init__(self, home, owner, fixtures):
        self.home, self.data, self.work = home, home / "backstory", home / "work"
        self._served, self._wire, self._run, self._patch, self._held = fixtures
        self.key = self._served.key(owner)
        self.work.mkdir()

    def enter(self, folder=None):
        self._patch.setenv("HOME", str(self.home))
        self._patch.setenv("BACKSTORY_HOME", str(self.data))
        self._patch.chdir(folder or self.home)

    def run(self, *words, at=None, **options):
        self.enter(at)
        return self._run(*words, **options)

    def connect(self, *more):
        return self.run("connect", self._wire.url, "--key", self.key, "--json", *more).json

    def router(self, folder=None):
        self.enter()
        caller = Caller(folder=folder and str(folder))
        return self._held.enter_context(closing(Router.open(self.data, caller, models="none")))

    def fire(self, event, session, folder, transcript=None, *, seconds=60, client="claude-code", **fields):
        """Run a hook as a process of its own would, and return what it injects."""
        router, now = self.router(), time.time()
        intake = Intake(lambda: router)
        given = payload(event, session, folder, transcript, **fields)
        reply = hooks.answer(
            read_event(Relay(client, "backstory", now, now + seconds, {}, given)), router, intake
        )
        while intake.is_busy():
            time.sleep(0.005)
        return injected(reply)

    def repository(self, path, message="Begin", **files):
        folder = self.home / path
        folder.mkdir(parents=True, exist_ok=True)
        git = ["git", "-C", folder, "-c", "user.name=Alice", "-c", "user.email=alice@example.com"]
        subprocess.run([*git, "init", "-q"], check=True)
        subprocess.run([*git, "remote", "add", "origin", f"https://git.example/{folder.name}"], check=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", message], check=True)
        return folder


@pytest.fixture
def laptops(served, wire, run, monkeypatch, tmp_path_factory):  # noqa: F811
    monkeypatch.setattr(hooks, "CAPTURE_SECONDS", dict.fromkeys(hooks.CAPTURE_SECONDS, 60))
    # A resident takes seconds to start, so only the test of real processes has one.
    monkeypatch.setattr("backstory.local.resident.start_resident", lambda: None)
    with ExitStack() as held:

        def new(owner):
            laptop = Laptop(tmp_path_factory.mktemp(owner), owner, (served, wire, run, monkeypatch, held))
            held.callback(lambda: (laptop.enter(), stop_resident()))
            return laptop

        yield new


@pytest.fixture
def alice(laptops):
    return laptops("alice")


@pytest.fixture
def shop(alice):
    alice.connect("--folder", alice.work)
    return alice.repository("work/shop", **{"pay.py": "def charge(): ..."})


def turns_at(team):
    return {one.id: one.turns for one in team.call("sessions", list[Session])}
