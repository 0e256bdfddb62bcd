"""The list of sessions, and one session's transcript."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from starlette.responses import Response

from backstory.clients.launchable import LAUNCHABLE
from backstory.model.browsing import Facets, Transcript
from backstory.model.history import GIT
from backstory.model.locations import PRIVATE
from backstory.model.plain import plain_time
from backstory.model.results import Forgotten, Injection, Session, StoredTurn
from backstory.model.wording import count
from backstory.web.forgetting import forget
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

SESSIONS_A_PAGE, TURNS_A_PAGE = 50, 200
_STEPS = {"command": "command", "edit": "edit", "read": "read", "tool": "tool call", "todo": "todo update"}


@page("/sessions")
def sessions(visit: Visit) -> Response:
    asked, number = visit.query, visit.query.number("page") or 1
    filters = {
        "project": asked.text("project"),
        "client": asked.text("client"),
        "words": asked.text("words"),
        "since": asked.day("since"),
        "until": asked.day("until", end=True),
    }
    found = visit.call(
        "browse_sessions",
        list[Session],
        automated=bool(asked.text("automated")),
        offset=(number - 1) * SESSIONS_A_PAGE,
        limit=SESSIONS_A_PAGE + 1,
        **filters,
    )
    return visit.render(
        "sessions.html",
        sessions=found[:SESSIONS_A_PAGE],
        facets=visit.call("facets", Facets),
        newer=number > 1 and visit.here(page=number - 1),
        older=len(found) > SESSIONS_A_PAGE and visit.here(page=number + 1),
    )


@dataclass(slots=True)
class Run:
    """Steps that follow one another, and fold into one line."""

    turns: list[StoredTurn] = field(default_factory=list)

    @property
    def summary(self) -> str:
        forms = Counter(turn.form for turn in self.turns)
        return ", ".join(count(amount, _STEPS[form]) for form, amount in forms.most_common())


@page("/sessions/{id}")
def session(visit: Visit) -> Response:
    asked = visit.query
    shown = visit.call(
        "transcript",
        Transcript,
        id=visit.path["id"],
        offset=((asked.number("page") or 1) - 1) * TURNS_A_PAGE,
        limit=TURNS_A_PAGE,
        turn=asked.text("turn"),
        at=plain_time(asked.text("at")),
    )
    return visit.render(
        "session.html",
        shown=shown,
        entries=list(_entries(shown)),
        target=asked.text("turn"),
        number=shown.offset // TURNS_A_PAGE + 1,
        pages=-(-shown.session.turns // TURNS_A_PAGE),
        commands=_resume_commands(shown.session, visit),
        inside=lambda path: _inside(shown.session, path),
    )


def _entries(shown: Transcript) -> Iterator[tuple[str, StoredTurn | Run | Injection]]:
    following: dict[str | None, list[tuple[str, Injection]]] = {}
    for placed in shown.injections:
        following.setdefault(placed.after, []).append(("injection", placed.injection))
    yield from following.get(None, ())
    run = None
    for turn in shown.turns:
        if turn.form not in _STEPS:
            run = None
            yield "turn", turn
        elif run and run.turns[0].thread == turn.thread:
            run.turns.append(turn)
        else:
            yield "run", (run := Run([turn]))
        if turn.id in following:
            run = None
            yield from following[turn.id]


def _resume_commands(session: Session, visit: Visit) -> list[str]:
    """The first continues it. Another hands it to a second client."""
    if session.client == GIT or not session.turns:
        return []
    store = visit.visitor.store
    # What a server's store is called on the visitor's machine is not known here.
    where = f" --store {shlex.quote(store)}" if store != PRIVATE and not visit.visitor.grant else ""
    command = f"backstory resume {session.key}{where}"
    other = next(name for name in LAUNCHABLE if name != session.client)
    return [command] * (session.client in LAUNCHABLE) + [f"{command} --in {other}"]


def _inside(session: Session, path: str) -> str:
    """The path as seen from the session's folder."""
    for folder in filter(None, (session.worktree, session.folder)):
        if path.startswith((f"{folder}/", f"{folder}\\")):
            return path[len(folder) + 1 :]
    return path


@page("/sessions/{id}/forget")
def ask_to_forget(visit: Visit) -> Response:
    """For the session, or with `turn` for one of its turns."""
    id = visit.query.text("turn")
    shown = visit.call("transcript", Transcript, id=visit.path["id"], turn=id, limit=1)
    visit.may.require_to_forget(shown)
    going = visit.call("forget", Forgotten, id=id or shown.session.key, dry_run=True)
    return visit.render("session_forget.html", session=shown.session, turn=id and shown.turns[0], going=going)


@action("/sessions/{id}/forget")
def forget_session(visit: Visit) -> Response:
    id = visit.form.text("turn")
    session = visit.call("transcript", Transcript, id=visit.path["id"], turn=id, limit=1).session
    said = forget(visit, id or session.key)
    remains = id and session.turns > 1
    return visit.redirect(url("/sessions", session.key) if remains else url("/sessions"), said=said)
