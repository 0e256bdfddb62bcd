"""Something from the person's own history, to show at the end of setup."""

import re
from dataclasses import dataclass

from backstory.model.results import Detail, Digest, Hit, Session
from backstory.transport import Transport

_RECENT = 40
_TRIES = 5
_PLAIN_TITLE = re.compile(r"[^\W\d_][\w.-]*(?: \w[\w.-]*){2,7}")


@dataclass(frozen=True)
class FirstLook:
    latest: Session
    digest: Digest | None
    query: str | None
    """A search that finds an earlier session."""


def first_look(transport: Transport) -> FirstLook | None:
    recent = [one for one in transport.call("sessions", list[Session], limit=_RECENT) if one.turns]
    # Sessions that a person led come first, and among those the ones where some work was done.
    recent.sort(key=lambda one: (one.interactive is False or bool(one.parent), one.turns < 4))
    if not recent:
        return None
    latest, *earlier = recent
    digest = transport.call("show", Detail, id=latest.key, limit=0).digest
    return FirstLook(latest, digest, _worth_trying(transport, [*earlier, latest]))


def _worth_trying(transport: Transport, sessions: list[Session]) -> str | None:
    # Plain words need no quoting in any shell.
    for session in [one for one in sessions if _PLAIN_TITLE.fullmatch(one.title)][:_TRIES]:
        query = session.title.lower().rstrip(".")
        if any(
            hit.session == session.id for hit in transport.call("search", list[Hit], query=query, limit=3)
        ):
            return query
    return None
