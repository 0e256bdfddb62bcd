import json
import os
import subprocess
import uuid

import pytest

from backstory.clients.launcher import Launcher
from tests.real_clients import offline
from tests.real_clients.drivers import CLAUDE_CODE, CODEX, DRIVERS, HERMES, HERMES_PYTHON, PROGRAMS
from tests.real_clients.model_server import SUMMARY


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


class Desk:
    """A person's machine, with one git project."""

    def __init__(self, home, temporary):
        self.home = home
        self.project = home / "shop"
        self.env = {
            # Of the system's programs only the basic ones; clients are always run by their full path.
            "PATH": f"{PROGRAMS}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "SHELL": "/bin/bash",
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "HF_HOME": os.environ["HF_HOME"],
            "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],
            "NODE_COMPILE_CACHE": f"{os.environ['XDG_CACHE_HOME']}/node",
        }
        # No client is told of this folder but through its config.
        self.data = home / "the owner's data"
        subprocess.run(["git", "init", "-q", self.project], check=True)

    def install(self, *drivers):
        for driver in drivers:
            for name, text in driver.files.items():
                (self.home / name).parent.mkdir(parents=True, exist_ok=True)
                (self.home / name).write_text(text, encoding="utf-8")

    def backstory(self, *arguments):
        env = os.environ | self.env | {"BACKSTORY_HOME": str(self.data)}
        command = [*Launcher.current().program, *arguments]
        done = subprocess.run(
            command, cwd=self.project, env=env, input="", capture_output=True, encoding="utf-8", timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    def run(self, driver, prompt, *steps, more=()):
        """Give a client one prompt, and return the text of each request that reached the model."""
        command = [str(PROGRAMS / driver.program), *driver.arguments, *more]
        result = offline.run(
            command, folder=self.project, env=self.env | driver.env, stdin=prompt, steps=steps
        )
        assert result["code"] == 0, result["output"]
        assert result["requests"], result["output"]
        return ["\n".join(strings_in(request)) for request in result["requests"]]

    def run_past_compaction(self, driver, prompt):
        """Return the text of a request that follows the prompt and a compaction."""
        if driver is CLAUDE_CODE:
            session = str(uuid.uuid4())
            self.run(driver, prompt, more=["--session-id", session])
            self.run(driver, "/compact", {"text": SUMMARY}, more=["--resume", session])
            request = self.run(driver, "Go on", more=["--resume", session])[-1]
        else:
            more = ["-c", "model_auto_compact_token_limit=50000"] if driver is CODEX else []
            request = self.run(driver, prompt, driver.shell("echo working") | {"tokens": 99_000}, more=more)[
                -1
            ]
        assert "Some work was under way." in request
        return request


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def desk(home, tmp_path_factory):
    if not all((PROGRAMS / driver.program).exists() for driver in DRIVERS):
        unavailable("the real clients are not installed: run .ci/install-clients")
    if not offline.is_available():
        unavailable("`unshare --net` does not work here, and nothing else keeps the clients off the network")
    desk = Desk(home, tmp_path_factory.mktemp("t"))
    yield desk
    if desk.data.exists():
        desk.backstory("stop")


@pytest.fixture
def hermes_desk(desk):
    if not HERMES_PYTHON.exists():
        unavailable("Hermes Agent is not installed: run .ci/install-clients")
    desk.install(HERMES)
    return desk


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.name)
def driver(request):
    return request.param
