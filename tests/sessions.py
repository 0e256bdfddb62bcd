"""Short ways to write a coding session in a test."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from backstory.model.history import SessionSource, Todo, Turn
from backstory.model.projects import Place
from backstory.model.results import Brief, Detail, Recorded

NOW = datetime(2026, 3, 9, 12, tzinfo=UTC)
SHOP = Place("shop", folder="/code/shop", remote="example.com/acme/shop", branch="main")

_numbers = itertools.count(1)


def step(form, text="", **details):
    return Turn(f"u{next(_numbers)}", form, "user" if form == "prompt" else "assistant", text, **details)


def prompt(text):
    return step("prompt", text)


def reply(text):
    return step("reply", text)


def command(text, exit_code=0, output=""):
    return step("command", text, exit_code=exit_code, output=output)


def edit(path):
    return step("edit", path, files=(f"{SHOP.folder}/{path}",))


def todo(*items):
    return step("todo", todos=tuple(Todo(text, status) for text, status in items))


class Desk:
    """A store with a clock that the test sets."""

    def __init__(self, transport):
        self.now = NOW
        self.transport = transport
        transport.context.clock = lambda: self.now

    def call(self, operation, **arguments):
        return self.transport.call(operation, object, **arguments)

    def work(self, session, *turns, hours_ago=24.0, place=SHOP, client="codex", **source):
        """Capture turns a second apart, the last of them `hours_ago`."""
        end = self.now - timedelta(hours=hours_ago)
        timed = [
            replace(turn, time=end - timedelta(seconds=len(turns) - number), branch=place.branch)
            for number, turn in enumerate(turns, 1)
        ]
        source = SessionSource(client, session, place.worktree or place.folder, **source)
        self.transport.call("capture", Recorded, session=source, turns=timed, project=place)

    def note(self, text, kind="decision", project=SHOP, **fields):
        return self.call("remember", text=text, kind=kind, project=project, **fields)

    def brief(self, project=SHOP, session="new", client="codex", **arguments):
        return self.transport.call(
            "brief", Brief, project=project, client=client, session=session, **arguments
        )

    def tell(self, brief, session="new", moment="start"):
        self.call("mark_injected", client="codex", session=session, moment=moment, brief=brief)

    def show(self, id):
        return self.transport.call("show", Detail, id=id)

    def digest(self, *turns):
        self.work(session := f"s{next(_numbers)}", *turns)
        return self.show(session).digest

    def restored(self, *turns, **arguments):
        self.work(session := f"s{next(_numbers)}", *turns, step("compaction"), hours_ago=0.1)
        return self.brief(session=session, cause="compact", **arguments).text


def under(text, heading):
    """The lines of the section whose heading holds these words."""
    return "".join(
        part.partition("\n")[2] for part in text.split("\n## ")[1:] if heading in part.partition("\n")[0]
    )
