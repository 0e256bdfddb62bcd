"""What one session did on a theme, in its own words."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from backstory.dream.commits import TEST_FILE, is_upkeep
from backstory.dream.exchanges import Turns
from backstory.dream.themes.cues import Cue, closing_replies, cues_of
from backstory.dream.themes.deeds import Cited, Deed, deeds_in
from backstory.dream.themes.strands import branch_of, strands_of
from backstory.model.results import Session
from backstory.recall.briefs.activity import commits_of, files_of, relative
from backstory.recall.briefs.asks import ask_in
from backstory.recall.briefs.replies import report_in
from backstory.recall.relevance import subject_words
from backstory.store.history import session_turns

_TOUCH_UP = 5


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
    def deeds(self) -> list[Deed]:
        return deeds_in(self.session, self.turns)

    @property
    def is_upkeep(self) -> bool:
        asks = [turn.text[:120] for turn in self.turns if turn.form == "prompt"]
        return not self.deeds and any(map(is_upkeep, [*asks, *commits_of(self.turns)]))

    @property
    def says_why(self) -> bool:
        """Bare subjects of commits tell no more than `git log` does."""
        return any(
            deed.asked or deed.planned or deed.reached or any(one.why for one in deed.commits)
            for deed in self.deeds
        )

    @property
    def main_deeds(self) -> list[Deed]:
        """Beside a large change, a small one is a touch-up."""
        largest = max((deed.edits for deed in self.deeds), default=0)
        return [deed for deed in self.deeds if deed.edits * _TOUCH_UP >= largest or deed.commits]

    @property
    def talk(self) -> list[str]:
        """How the prompts and the closing replies begin."""
        asks = [ask_in(turn, 200) for turn in self.turns if turn.form == "prompt" and not turn.thread]
        reports = [report_in(turn.text, 260).gist for turn in closing_replies(self.turns)[-20:]]
        return [relative(text, self.session) for text in (*asks[:20], *reports)]

    @property
    def title(self) -> str | None:
        """Where a client gives none, the opening prompt stands in for one."""
        opening, title = self.turns[0], self.session.title
        is_titled = opening.time <= self.session.started and title[:20] not in " ".join(opening.text.split())
        return title if is_titled else None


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
        return bool(TEST_FILE.search(path)), -sessions[path] * edits[path], -telling(path, worth), path

    return [(path, turns[path]) for path in sorted(turns, key=rank)]


def telling(text: str, worth: Mapping[str, float]) -> float:
    return sum(worth.get(stem, 0) for stem in subject_words(text))
