"""Cut a session into strands: the stretches in which it does one thing."""

import re
from collections.abc import Sequence
from itertools import groupby

from backstory.dream.exchanges import Turns, exchanges_of
from backstory.model.results import StoredTurn
from backstory.recall.briefs.activity import commits_of
from backstory.recall.briefs.asks import ask_in
from backstory.recall.entities import tickets_in
from backstory.recall.relevance import subject_words

MOST_STRANDS = 12
_TRUNK = re.compile(r"main|master|HEAD|trunk|dev|devel|develop|development|staging|next|gh-pages|release\b.*")
_TURNS_AWAY = re.compile(
    r"\W*(?:(?:ok|okay|thanks|great|now|and)\W+)*"
    r"(?:unrelated|separately|on another note|switching (?:gears|topics)|something (?:else|different)"
    r"|(?:a )?(?:next|new|different|separate|another|other) (?:thing|topic|task|issue|ticket))",
    re.IGNORECASE,
)
_NEW_SUBJECT_WORDS = 4


def strands_of(turns: Sequence[StoredTurn]) -> list[Turns]:
    strands = [strand for stretch in _by_branch(exchanges_of(turns)) for strand in _by_subject(stretch)]
    kept = sorted(range(len(strands)), key=lambda number: -len(strands[number]))[:MOST_STRANDS]
    return [strands[number] for number in sorted(kept)]


def branch_of(turns: Sequence[StoredTurn]) -> str | None:
    """The last branch of its own that the work was on."""
    branches = (turn.branch for turn in reversed(turns) if turn.branch)
    return next((branch for branch in branches if not _TRUNK.fullmatch(branch)), None)


def _by_branch(exchanges: list[Turns]) -> list[list[Turns]]:
    stretches: list[list[Turns]] = []
    last: str | None = None
    for branch, run in groupby(exchanges, branch_of):
        its = list(run)
        before = [turn for exchange in stretches[-1] for turn in exchange] if stretches else []
        # Work often begins on whichever branch was checked out, and gets its own with the first commit.
        led_here = branch and not commits_of(before) and not (last and _edited(before))
        is_aside = branch is None and not any(map(_edited, its))
        if stretches and (led_here or is_aside or branch == last):
            stretches[-1] += its
        else:
            stretches.append(its)
        last = last if is_aside else branch
    return stretches


def _by_subject(exchanges: list[Turns]) -> list[Turns]:
    strands: list[Turns] = []
    said: set[str] = set()
    files: set[str] = set()
    tickets: set[str] = set()
    for exchange in exchanges:
        prompt = ask_in(exchange[0], 400) if exchange[0].form == "prompt" else ""
        asked, named, edited = set(subject_words(prompt)), set(tickets_in(prompt)), _edited(exchange)
        # On a branch of its own, new words are a new part of the same work.
        is_strange = len(asked) >= _NEW_SUBJECT_WORDS and len(asked & said) * 6 < len(asked)
        moves_on = is_strange and not edited & files and not branch_of(exchange) and len(said) > len(asked)
        if (
            not strands
            or moves_on
            or _TURNS_AWAY.match(prompt)
            or (named and tickets and not named & tickets)
        ):
            strands.append([])
            said, files, tickets = set(), set(), set()
        strands[-1] += exchange
        replies = [turn.text[:2000] for turn in exchange if turn.form in ("reply", "plan")]
        said |= asked | set(subject_words(" ".join(replies[-2:])))
        files |= edited
        tickets |= named
    return strands


def _edited(turns: Sequence[StoredTurn]) -> set[str]:
    return {path for turn in turns if turn.form == "edit" for path in turn.files}
