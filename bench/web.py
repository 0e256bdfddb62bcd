"""How each page's time grows with the store, and what a very long session costs to open.

python -m bench.web [--turns 1000] [--times 100] [--rounds 15]

The stores are built once, in bench/.work. Delete its web-* folders after a change of schema.
"""

import argparse
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
from playwright.sync_api import sync_playwright

from backstory.model.browsing import Transcript
from backstory.model.dreams import Dream
from backstory.model.history import SessionSource, Turn
from backstory.model.notes import Note
from backstory.model.results import Brief, Recorded, Session, Status
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.server.own_site import own_site
from backstory.web.own_door import OwnDoor
from backstory.web.pages.sessions import TURNS_A_PAGE
from backstory.web.routes import HANDLERS, ROOT
from bench.dream import add_session

WORK = Path(__file__).parent / ".work"
TARGET = 3
# The real transcripts have 91 turns a session.
LENGTH, TURNS_A_SESSION, LONG_SESSION = 3, 93, 5000
SESSIONS_A_DREAM, SESSIONS_APART = 500, timedelta(hours=2)
_DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
_REPLY = (
    "Step {0} is **done**, in `part_{0}.py`:\n\n```python\ndef part_{0}(cart):\n    return cart.total\n```"
)


@dataclass(frozen=True)
class _Dated:
    """Moves a session to this time, since Home counts back from today."""

    store: Router
    began: datetime

    def call(self, operation: str, returns: type, **arguments: Any) -> Any:
        if turns := arguments.get("turns"):
            arguments["turns"] = [
                replace(turn, time=self.began + (turn.time - turns[0].time)) for turn in turns
            ]
        return self.store.call(operation, returns, **arguments)


def build(folder: Path, turns: int) -> None:
    """Sessions up to today, each briefed. Notes, tasks, rules that wait and themes come in proportion."""
    count = turns // TURNS_A_SESSION
    now = datetime.now(UTC)
    with closing(Router.open(folder, Caller())) as store:
        for number in range(count):
            add_session(_Dated(store, now - (count - number) * SESSIONS_APART), number, LENGTH)
            [session] = store.call("sessions", list[Session], limit=1)
            _add_beside(store, session, number)
            if (number + 1) % SESSIONS_A_DREAM == 0 or number + 1 == count:
                _dream(store)
                print(f"{folder.name}: {number + 1:,} of {count:,} sessions", file=sys.stderr)


def _add_beside(store: Router, session: Session, number: int) -> None:
    project, subject = session.project, f"{session.branch} {number}"
    brief = store.call("brief", Brief, project=project)
    store.call(
        "mark_injected", object, client=session.client, session=session.id, moment="start", brief=brief
    )
    if number % 4 == 0:
        task = store.call("add_task", Note, text=f"Finish the {subject}.", project=project)
        if number % 8:
            store.call("update_task", Note, id=task.id, state="done")
    if number % 10 == 0:
        old = store.call(
            "remember", Note, text=f"The {subject} runs daily.", kind="decision", project=project
        )
        store.call("remember", Note, text=f"The {subject} runs hourly.", supersedes=old.id)
        store.call(
            "remember", Note, text=f"Test the {subject}.", kind="rule", project=project, author="agent"
        )


def _dream(store: Router) -> None:
    while store.call("embed", int):
        pass
    store.call("apply_dream", Dream, id=store.call("dream", Dream).id)


def build_long(folder: Path, turns: int) -> None:
    """One very long session, and one of a single page."""
    began, forms = datetime.now(UTC) - timedelta(days=7), ("prompt", "command", "reply", "command", "reply")
    with closing(Router.open(folder, Caller())) as store:
        for name, length in (("long", turns), ("short", TURNS_A_PAGE)):
            lines = [
                Turn(
                    str(at),
                    form := forms[at % len(forms)],
                    "user" if form == "prompt" else "assistant",
                    _REPLY.format(at) if form == "reply" else f"pytest tests/test_part_{at}.py",
                    began + timedelta(seconds=20 * at),
                    output="12 passed in 0.4s" if form == "command" else "",
                )
                for at in range(length)
            ]
            store.call("capture", Recorded, session=SessionSource("codex", name), turns=lines, project="shop")


@dataclass(frozen=True)
class Site:
    store: Router
    door: OwnDoor
    http: httpx2.Client

    def seconds(self, path: str) -> float:
        began = time.perf_counter()
        self.http.get(ROOT + path).raise_for_status()
        return time.perf_counter() - began


@contextmanager
def served(name: str, turns: int) -> Iterator[Site]:
    if not (folder := WORK / f"web-{name}-{turns}").exists():
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        (build_long if name == "long" else build)(partial, turns)
        partial.rename(folder)
    with (
        closing(Router.open(folder, Caller())) as store,
        own_site(store) as door,
        httpx2.Client(
            base_url=f"http://{door.hosts[0]}", follow_redirects=True, trust_env=False, timeout=600
        ) as http,
    ):
        http.get(door.link()).raise_for_status()
        yield Site(store, door, http)


def addresses(store: Router) -> dict[str, str]:
    """By a page's route, or a variant's name. Both stores begin alike, so the first of each kind is taken."""

    def first(kind: str) -> str:
        return store.call("notes", list[Note], kind=kind, project="repo0")[-1].id

    shown = store.call("transcript", Transcript, id="session-1")
    theme = store.call("notes", list[Note], kind="theme")[-1].id
    ids = {
        "/sessions": shown.session.key,
        "/go": shown.turns[-1].id,
        "/notes": first("decision"),
        "/tasks": first("task"),
        "/themes": theme,
        "/review/dreams": store.call("list_dreams", list[Dream], limit=None)[-1].id,
    }
    found = {}
    for method, route in HANDLERS:
        if method == "GET":
            before, takes_id, rest = route.partition("/{")
            found[route] = f"{before}/{ids[before]}{rest.partition('}')[2]}" if takes_id else route
    words = (shown.session.branch or "").replace("-", "+")
    return found | {
        "/, a year": "/?days=364",
        "/search, a query": f"/search?q={words}",
        "/sessions, filtered": f"/sessions?words={words}",
        "/notes, one project": "/notes?project=repo0",
        "/graph, one theme": f"/graph?focus={theme}",
    }


def compare_pages(small: Site, large: Site, rounds: int) -> bool:
    for site in (small, large):
        status, themes = site.store.call("status", Status), site.store.call("notes", list[Note], kind="theme")
        print(f"{status.turns:,} turns, {status.notes:,} notes, {len(themes):,} themes")
    paths, ratios = [addresses(site.store) for site in (small, large)], []
    for name in sorted(paths[0]):
        # In turns, so that a busy moment falls on both. The first round warms the caches.
        pairs = [(small.seconds(paths[0][name]), large.seconds(paths[1][name])) for _ in range(rounds + 1)]
        few, many = (median(times) for times in zip(*pairs[1:], strict=True))
        ratios.append(many / few)
        verdict = "  over" if ratios[-1] > TARGET else ""
        print(f"{name:28} {few * 1e3:7.1f} ms {many * 1e3:7.1f} ms {ratios[-1]:5.1f}x{verdict}")
    return max(ratios) <= TARGET


def compare_sessions(site: Site, rounds: int) -> bool:
    """In Chromium, from the request to the first frame after the load."""
    last = site.store.call("transcript", Transcript, id="long", offset=LONG_SESSION - 1, limit=1).turns[0]
    paths = {
        f"{TURNS_A_PAGE} turns": "/sessions/short",
        f"{LONG_SESSION:,} turns": "/sessions/long",
        "a link to its last turn": f"/go/{last.id}",
    }
    times: dict[str, list[float]] = {name: [] for name in paths}
    program = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("Install chromium.")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as it:
        page = it.new_page(base_url=str(site.http.base_url))
        page.goto(site.door.link())
        for _ in range(rounds):
            for name, path in paths.items():
                page.goto(ROOT + path)
                times[name].append(page.evaluate(_DRAWN))
    short, *long = medians = [median(its) for its in times.values()]
    for name, milliseconds in zip(times, medians, strict=True):
        print(f"{name:28} {milliseconds:7.0f} ms {milliseconds / short:5.1f}x")
    return max(long) <= TARGET * short


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000, help="in the small store")
    parser.add_argument("--times", type=int, default=100, help="as many in the large one")
    parser.add_argument("--rounds", type=int, default=15)
    given = parser.parse_args()
    with ExitStack() as held:
        small, large = (
            held.enter_context(served("store", given.turns * times)) for times in (1, given.times)
        )
        pages_hold = compare_pages(small, large, given.rounds)
    with served("long", LONG_SESSION) as site:
        sessions_hold = compare_sessions(site, given.rounds)
    print(f"Target: {TARGET}x. {'Met.' if pages_hold and sessions_hold else 'Missed.'}")
    sys.exit(not (pages_hold and sessions_hold))


if __name__ == "__main__":
    main()
