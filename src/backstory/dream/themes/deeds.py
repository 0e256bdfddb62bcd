"""What was done in a strand: each request with what came of that same request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from backstory.dream.commits import is_upkeep, message_of, unlabelled
from backstory.dream.exchanges import Turns, exchanges_of
from backstory.dream.reports import reached_in, report_of
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import files_of, relative
from backstory.recall.briefs.asks import ask_in, is_chore, is_paste, plan_title
from backstory.recall.briefs.prose import CUT, leading, lines_of, sentences, without_markup
from backstory.recall.relevance import subject_words

Cited = tuple[str, str]
"""A text and the id of its turn."""
TEST_FILE = re.compile(r"(?<![a-z])(?:test|spec)s?(?![a-z])")

_AIM_LENGTH, _MESSAGE_TO_AN_EDIT = 360, 150
_ASK_LENGTH, _ASK_WORDS, _REPORTS_RECALLED = 240, 3, 3
# Such a prompt is an answer to the reply before it, or a verdict on it.
_ANSWERS = re.compile(r"\W*(?:\d|(?:yes|yeah|no|but|hmm|and|also|this|those|they|option)\b)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Commit:
    subject: str
    turn: str
    why: str
    """How its body opens."""
    length: int


@dataclass(frozen=True, slots=True)
class Deed:
    edits: int
    """Those to tests count only where the strand is about its tests."""
    asked: Cited | None = None
    """None where the prompt says nothing by itself, as "yes, do that"."""
    planned: Cited | None = None
    reached: Cited | None = None
    commits: Sequence[Commit] = ()

    @property
    def size(self) -> int:
        """A long message tells of a large change, even of one that a script made."""
        return self.edits + sum(one.length for one in self.commits) // _MESSAGE_TO_AN_EDIT

    @property
    def aim(self) -> str:
        """What its plan says that it is for."""
        return "".join(sentences(self.planned[0])[1:2]) if self.planned else ""

    @property
    def headlines(self) -> list[Cited]:
        """What somebody wrote to sum it up."""
        plan = [(sentences(self.planned[0])[0].rstrip("."), self.planned[1])] if self.planned else []
        return [(unlabelled(one.subject), one.turn) for one in self.commits] or plan

    @property
    def lines(self) -> list[tuple[str, Cited]]:
        """With their labels."""
        labelled = [("Asked", self.asked), ("Planned", self.planned), ("Reached", self.reached)]
        labelled += [
            ("Committed", (f"{one.subject}. {one.why}" if one.why else one.subject, one.turn))
            for one in self.commits
        ]
        return [(label, cited) for label, cited in labelled if cited]


def deeds_in(session: Session, turns: Sequence[StoredTurn]) -> list[Deed]:
    """Upkeep is left out. A commit speaks for all the exchanges that it takes in."""
    edited = {turn.id: files for turn in turns if (files := files_of(session, [turn], "edit"))}
    code = {id for id, files in edited.items() if not all(map(TEST_FILE.search, files))}
    counted = code if 4 * len(code) > len(edited) else edited.keys()
    deeds: list[Deed] = []
    pending: list[Deed] = []
    reports: list[StoredTurn] = []
    subjects: set[str] = set()
    for exchange in exchanges_of(turns):
        edits = sum(turn.id in counted for turn in exchange)
        reached = reached_in(session, exchange, reports[-_REPORTS_RECALLED:]) if edits or not edited else None
        reports += filter(None, [report_of(exchange)] if edits else [])
        deed = Deed(edits, _asked(session, exchange), _planned(exchange), reached)
        made = {
            one.subject: one for turn in exchange if (one := _commit(turn)) and one.subject not in subjects
        }
        subjects |= made.keys()
        if commits := [one for one in made.values() if not is_upkeep(one.subject)]:
            # Its message tells it better than a report does, which is of the last step only.
            if any(one.edits for one in pending) or len(commits) > 1 or commits[0].why:
                deed = Deed(edits + sum(one.edits for one in pending))
            deeds.append(replace(deed, commits=commits))
            pending = []
        elif not (
            made or is_upkeep(exchange[0].text[:120]) or (deed.reached and is_upkeep(deed.reached[0][:60]))
        ):
            pending.append(deed)
    if edited or subjects:
        changes = [one for one in pending if one.edits]
        return [*deeds, *(one for one in changes if one.planned or one.reached)] or [
            one for one in changes if one.asked
        ]
    # A session that changed nothing is told of by the first question that it answered.
    return [one for one in pending if one.reached][:1]


def _planned(exchange: Turns) -> Cited | None:
    """A plan's title, and the paragraph under it that says what it is for."""
    if not (plan := next((turn for turn in exchange if turn.form == "plan"), None)):
        return None
    lines = [line for line, is_prose in lines_of(plan.text[:1500])[1:6] if is_prose and line[0] not in "#-*|"]
    aim = [one for line in lines[:1] for one in sentences(without_markup(line)) if one.endswith(".")]
    return f"{unlabelled(plan_title(plan))}. {leading(aim, _AIM_LENGTH).removesuffix(CUT)}".strip(), plan.id


def _commit(turn: StoredTurn) -> Commit | None:
    if not (message := message_of(turn)):
        return None
    subject, body = message
    opening = sentences(" ".join(re.split(r"\n\s*(?:[-*]|\d\.) ", "\n" + body[0])[0].split())) if body else []
    return Commit(
        subject, turn.id, opening[0] if opening and opening[0].endswith(".") else "", len("".join(body))
    )


def _asked(session: Session, exchange: Turns) -> Cited | None:
    turn = exchange[0]
    if turn.form not in ("prompt", "delegation") or is_chore(turn) or is_paste(turn):
        return None
    text = relative(ask_in(turn, _ASK_LENGTH), session).removesuffix(CUT).strip()
    is_whole = not ("[pasted" in text or text.startswith(CUT) or text.endswith(("…", ":")))
    stands_alone = len(subject_words(text)) >= _ASK_WORDS and not _ANSWERS.match(text)
    return (text, turn.id) if is_whole and stands_alone else None
