"""A real repository, and a store that is asked about it as the doors ask."""

import os
import subprocess
import time
from datetime import UTC, datetime

from backstory.model.code import CodeMap
from backstory.model.history import SessionSource, Turn
from backstory.model.notes import Note
from backstory.model.results import Detail, Hit, Recorded
from backstory.repositories.places import locate
from backstory.routing.freshening import freshen, map_now
from backstory.settings import Settings

CART = '''"""The basket, and what it costs."""

MAX_ITEMS = 50


def cart_total(items):
    return sum(items)


def apply_coupon(total, coupon):
    return total - coupon
'''


def on(day, hour=12):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


class Shop:
    def __init__(self, top, transport):
        self.top, self.transport, self.settings, self.turns = top, transport, Settings(), 0

    def begin(self):
        self.top.mkdir()
        self.git("init", "-q", "-b", "main")
        self.commit({"src/cart.py": CART, "src/mail.py": "def send_receipt(to):\n    print(to)\n"}, on(1))
        return self

    def git(self, *arguments, at=None):
        who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), at.isoformat()) if at else {}
        command = ["git", *who, "-C", self.top, *map(str, arguments)]
        done = subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | dates)
        return done.stdout.strip()

    def write(self, files):
        time.sleep(0.01)  # a file's clock ticks more coarsely than the store's
        for path, text in files.items():
            (self.top / path).parent.mkdir(parents=True, exist_ok=True)
            (self.top / path).unlink() if text is None else (self.top / path).write_bytes(text.encode())

    def commit(self, files, at=None, message="Work"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message, at=at)

    def say(self, text, at=None, *, session=None, form="prompt", **more):
        """Record a turn, in a session of its own unless one is named."""
        self.turns += 1
        turn = Turn(str(self.turns), form, "user", text, at or datetime.now(UTC), **more)
        source = SessionSource("claude-code", session or f"s{self.turns}", str(self.top))
        self.transport.call("capture", Recorded, session=source, turns=[turn], project=self.place)

    def edit(self, path, at, session):
        self.say(path, at, session=session, form="edit", files=(f"{self.top}/{path}",))

    @property
    def place(self):
        return locate(str(self.top))

    def remember(self, text, **more):
        return self.transport.call("remember", Note, text=text, project=self.place, **more)

    def freshen(self):
        freshen(self.transport, self.settings, str(self.top))

    def search(self, query, **more):
        self.freshen()
        return self.transport.call("search", list[Hit], query=query, project=self.place, **more)

    def marks(self, words):
        """Those of the one hit that holds these words."""
        [hit] = [hit for hit in self.search(words) if words in hit.text]
        return list(hit.stale)

    def shown(self, note):
        self.freshen()
        return list(self.transport.call("show", Detail, id=note.id, here=self.place).note.stale)

    def map(self, task="", **more):
        map_now(self.transport, self.settings, str(self.top))
        return self.transport.call("code_map", CodeMap, project=self.place, task=task, **more)
