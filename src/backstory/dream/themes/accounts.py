"""What one session asked and reached on a theme, in its own words."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

from sqlalchemy import Connection

from backstory.dream.themes.cues import Cue, closing_replies, cues_of
from backstory.dream.themes.strands import Turns, branch_of, strands_of
from backstory.model.results import Session
from backstory.recall.briefs.activity import commits_of, files_of, relative
from backstory.recall.briefs.asks import ask_in, is_chore, is_paste, plan_title, says_something
from backstory.recall.briefs.prose import sentences
from backstory.recall.briefs.replies import announces, report_in
from backstory.recall.relevance import subject_words
from backstory.store.history import session_turns

ASK_LENGTH, OUTCOME_LENGTH = 200, 260
Cited = tuple[str, str]
"""A text and the id of its turn."""

_TEST = re.compile(r"(?<![a-z])(?:test|spec)s?(?![a-z])")
# Such as "fix(api): " or "Plan: ".
_LABEL = re.compile(r"^[\w/ -]{1,20}(?:\([^)]*\))?!?: ")


@dataclass(frozen=True)
class Account:
    session: Session
    turns: Turns
    anchors: tuple[str, ...]

    @classmethod
    def read(cls, connection: Connection, session: Session, cited: Collection[str]) -> "Account":
        """Of a session that did several things, take the strands that are `cited`, or else the longest."""
        strands = strands_of(session_turns(connection, session.key))
        chosen = [strand for strand in strands if strand[0].id in cited] or sorted(strands, key=len)[-1:]
        return cls(
            session, [turn for strand in chosen for turn in strand], tuple(one[0].id for one in chosen)
        )

    @cached_property
    def cues(self) -> dict[str, Cue]:
        return cues_of(self.session, self.turns)

    @property
    def branch(self) -> str | None:
        return branch_of(self.turns)

    @property
    def branches(self) -> list[str]:
        named = {turn.branch: turn for turn in self.turns if turn.form in ("edit", "reply")}
        return [branch for turn in named.values() if (branch := branch_of([turn]))]

    @cached_property
    def files(self) -> dict[str, str]:
        return files_of(self.session, self.turns, "edit")

    @cached_property
    def commits(self) -> list[Cited]:
        return list(commits_of(self.turns).items())[::-1]

    @cached_property
    def edits(self) -> Counter[str]:
        """How many edits each request led to, and each reply or commit tells of, by the id of its turn."""
        edits: Counter[str] = Counter()
        commits, asked, uncommitted = {id for _, id in self.commits}, self.turns[0].id, 0
        for turn in self.turns:
            if turn.form == "edit":
                edits[asked] += 1
                uncommitted += 1
            elif turn.id in commits:
                edits[turn.id], uncommitted = uncommitted, 0
            elif turn.form in ("prompt", "plan") and not turn.thread:
                asked = turn.id
            elif turn.form == "reply":
                edits[turn.id] = edits[asked]
        return edits

    @cached_property
    def asks(self) -> list[Cited]:
        asking = [
            turn
            for number, turn in enumerate(self.turns)
            if (turn.form == "prompt" and not turn.thread)
            or (number == 0 and turn.form in ("plan", "delegation"))
            if says_something(turn) and not is_chore(turn)
        ]
        typed = [turn for turn in asking if not is_paste(turn)] or asking
        return [(relative(ask_in(turn, ASK_LENGTH), self.session), turn.id) for turn in typed[:20]]

    @cached_property
    def outcomes(self) -> list[Cited]:
        replies = [turn for turn in closing_replies(self.turns) if not announces(turn.text)][-20:]
        # What was said of a change is an outcome. The rest are answers along the way.
        changes = [turn.time for turn in self.turns if turn.form == "edit"]
        replies = [turn for turn in replies if changes and turn.time >= changes[0]] or replies
        gists = (
            (report_in(relative(turn.text, self.session), OUTCOME_LENGTH).gist, turn.id) for turn in replies
        )
        # "Done. All tests pass." is how half of all reports begin.
        said = [(" ".join(dropwhile(_says_little, sentences(gist))), id) for gist, id in gists]
        return [(gist, id) for gist, id in said if gist]

    @cached_property
    def headlines(self) -> list[Cited]:
        """What somebody wrote to sum the work up."""
        plans = [(_LABEL.sub("", plan_title(turn)), turn.id) for turn in self.turns if turn.form == "plan"]
        commits = [(_LABEL.sub("", subject), id) for subject, id in self.commits]
        # Where a client gives no title, the opening prompt stands in for one.
        opening = self.turns[0]
        title = self.session.title
        is_titled = opening.time <= self.session.started and title[:20] not in " ".join(opening.text.split())
        return [*commits, *plans, *[(title, opening.id)] * is_titled]


def most_telling(
    texts: list[Cited], worth: Mapping[str, float], share: float, edits: Mapping[str, int] | None = None
) -> Cited | None:
    """The first that says at least this share of what the best says of the work."""
    scores = [telling(text, worth) * (1 + (edits or {}).get(id, 0)) ** 0.3 for text, id in texts]
    good = [cited for cited, score in zip(texts, scores, strict=True) if score >= share * max(scores)]
    return good[0] if good else None


def main_files(accounts: Sequence[Account], worth: Mapping[str, float]) -> list[Cited]:
    """Those that the most sessions changed, and most often. Tests come last."""
    turns = {path: id for account in accounts for path, id in account.files.items() if path[0] not in "/~"}
    sessions = Counter(path for account in accounts for path in account.files)
    edits = Counter(
        relative(path, account.session)
        for account in accounts
        for turn in account.turns
        for path in (turn.files if turn.form == "edit" else ())
    )

    def rank(path: str) -> tuple[bool, int, float, str]:
        return bool(_TEST.search(path)), -sessions[path] * edits[path], -telling(path, worth), path

    return [(path, turns[path]) for path in sorted(turns, key=rank)]


def _says_little(sentence: str) -> bool:
    return len(subject_words(sentence)) < 2


def telling(text: str, worth: Mapping[str, float]) -> float:
    return sum(worth.get(stem, 0) for stem in subject_words(text))
