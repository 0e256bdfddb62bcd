"""Something from the person's own history, to show at the end of setup."""

import re
from collections import Counter
from dataclasses import dataclass

from backstory.model.results import Detail, Digest, Hit, Session
from backstory.transport import Transport

_RECENT = 40
_TRIES = 5
_WORDS = 4
_SUMMARY_WORDS = 7
# These need no quoting in any shell, and are no part of a path or an address.
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]{4,}(?=[.,?!]?(?:\s|$))")


@dataclass(frozen=True)
class FirstLook:
    latest: Session
    digest: Digest | None
    query: str | None
    """A search that finds an earlier session."""


def first_look(transport: Transport) -> FirstLook | None:
    from backstory.routing.router import Router  # setup's help must not load the store

    if isinstance(transport, Router):  # the searches below are made of private titles
        transport = transport.at_home()
    recent = [one for one in transport.call("sessions", list[Session], limit=_RECENT) if one.turns]
    # Sessions that a person led come first, and among those the ones where some work was done.
    recent.sort(key=lambda one: (one.interactive is False or bool(one.parent), one.turns < 4))
    if not recent:
        return None
    latest, *earlier = recent
    digest = transport.call("show", Detail, id=latest.key, limit=0).digest
    return FirstLook(latest, digest, _worth_trying(transport, [*earlier, latest]))


def _worth_trying(transport: Transport, sessions: list[Session]) -> str | None:
    """Return the words of a title that stands out from the others, if they find its session."""
    titles = [(one, list(dict.fromkeys(_PLAIN_WORD.findall(one.title.lower())))) for one in sessions]
    spread = Counter(word for _, words in titles for word in words)
    distinct = [(one, words) for one, words in titles if sum(spread[word] == 1 for word in words) >= 2]
    # A short title is a client's summary, and a long one only the start of a prompt.
    distinct.sort(key=lambda pair: len(pair[0].title.split()) > _SUMMARY_WORDS)
    for session, words in distinct[:_TRIES]:
        rarest = sorted(words, key=lambda word: (spread[word], -len(word)))[:_WORDS]
        query = " ".join(word for word in words if word in rarest)
        if any(
            hit.session == session.id for hit in transport.call("search", list[Hit], query=query, limit=3)
        ):
            return query
    return None
