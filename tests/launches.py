"""A machine whose clients only write down how they were started, with history in its store."""

import json
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

from backstory.local.resident import connect
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from backstory.model.scopes import Caller
from backstory.repositories.places import locate

GIT = shutil.which("git")
RECORDER = f"""#!{sys.executable} -IS
import glob, json, os, sys
named = [word.partition("=")[2] for word in sys.argv if word.endswith("context.md")]
files = {{path: [open(path).read(), os.stat(path).st_mode & 0o777] for path in named}}
seen = dict(arguments=sys.argv[1:], folder=os.getcwd(), env=dict(os.environ), files=files)
json.dump(seen, open(os.path.expanduser("~/started.json"), "w"))
if os.environ.get("SAVE"):
    open(os.path.join(os.path.dirname(named[0]), os.environ["SAVE"]), "w").close()
if os.environ.get("STAY"):
    print("running", flush=True)
    sys.stdin.read()
sys.exit(int(os.environ.get("STATUS", 0)))
"""


class Workplace:
    def __init__(self, home, monkeypatch):
        self.home, self.programs = home, home / "programs"
        self.programs.mkdir()
        (self.programs / "git").symlink_to(GIT)
        for name in ("claude", "codex", "gemini", "opencode", "cursor-agent"):
            (self.programs / name).write_text(RECORDER, encoding="utf-8")
            (self.programs / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(self.programs))
        self.shop = self.repository("shop")
        monkeypatch.chdir(self.shop)
        self._time = datetime(2026, 3, 2, tzinfo=UTC)

    def repository(self, name):
        subprocess.run([GIT, "init", "-q", self.home / name], check=True)
        return self.home / name

    def session(self, id, *said, client="claude-code", folder=None, transcript=True, **known):
        """A person and an agent take turns, unless an item is a form with its text and details."""
        folder, turns = str(folder or self.shop), []
        for number, one in enumerate(said):
            form, text, details = (("prompt", "reply")[number % 2], one, {}) if isinstance(one, str) else one
            self._time += timedelta(minutes=1)
            speaker = "user" if form == "prompt" else "assistant"
            turns.append(Turn(f"{id}-{number}", form, speaker, text, self._time, **details))
        source = SessionSource(client, id, folder, **known)
        self.call("capture", Recorded, session=source, turns=turns, project=locate(folder))
        if transcript and client == "claude-code":
            (self.home / ".claude/projects/any").mkdir(parents=True, exist_ok=True)
            (self.home / f".claude/projects/any/{id}.jsonl").touch()

    def call(self, operation, returns, role=None, **arguments):
        with closing(connect(Caller(agent=role), models="present")) as store:
            return store.call(operation, returns, **arguments)

    @property
    def started(self):
        path = self.home / "started.json"
        return json.loads(path.read_bytes()) if path.exists() else None
