"""What was done in a strand: each request with what came of that same request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from backstory.dream.commits import TEST_FILE, is_upkeep, message_of, unlabelled
from backstory.dream.exchanges import Turns, exchanges_of, is_undone
from backstory.dream.reports import built_in, reached_in, report_of
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import files_of, relative
from backstory.recall.briefs.asks import ask_in, is_chore, is_paste, plan_title
from backstory.recall.briefs.prose import CUT, leading, lines_of, sentences, without_markup
from backstory.recall.relevance import subject_words

Cited = tuple[str, str]
"""A text and the id of its turn."""

_AIM_LENGTH, _WHY_LENGTH, _MESSAGE_TO_AN_EDIT = 700, 420, 150
BEFORE = "Before this work: "
_SETTING = re.compile(r"#+ (?:context|problem|background|motivation)\b", re.IGNORECASE)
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
    """Those to tests and documents count only where the strand is about them."""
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
        """What its plan says that it is for, if one sentence does."""
        aim = "".join(sentences(self.planned[0])[1:2]) if self.planned else ""
        return aim if aim.endswith(".") and ";" not in aim else ""

    @property
    def headlines(self) -> list[Cited]:
        """What somebody wrote to sum it up."""
        plan = [(sentences(self.planned[0])[0].rstrip("."), self.planned[1])] if self.planned else []
        return [(unlabelled(one.subject), one.turn) for one in self.commits] or plan

    @property
    def lines(self) -> list[tuple[str, Cited]]:
        """With their labels."""
        planned = "Built to plan" if self.edits else "Planned"
        labelled = [("Asked", self.asked), (planned, self.planned), ("Reached", self.reached)]
        labelled += [
            ("Committed", (f"{one.subject}. {one.why}" if one.why else one.subject, one.turn))
            for one in self.commits
        ]
        return [(label, cited) for label, cited in labelled if cited]


def deeds_in(session: Session, turns: Sequence[StoredTurn]) -> list[Deed]:
    """Upkeep is left out. A commit speaks for all the exchanges that it takes in."""
    edited = {turn.id: files for turn in turns if (files := files_of(session, [turn], "edit"))}
    code = {id for id, files in edited.items() if not all(map(_is_beside_the_code, files))}
    counted = code if 4 * len(code) > len(edited) else edited.keys()
    deeds: list[Deed] = []
    pending: list[Deed] = []
    reports: list[StoredTurn] = []
    subjects: set[str] = set()
    exchanges = exchanges_of(turns)
    for at, exchange in enumerate(exchanges):
        edits = sum(turn.id in counted for turn in exchange)
        reached = reached_in(session, exchange, reports[-_REPORTS_RECALLED:]) if edits or not edited else None
        reports += filter(None, [report_of(exchange)] if edits else [])
        if (planned := _planned(exchange)) and edits:
            reworked = sum(turn.id in counted for its in exchanges[at + 1 :] for turn in its) > edits
            reached = None if reworked else built_in(session, exchange) or reached
        deed = Deed(edits, asked_in(session, exchange), planned, reached)
        if reached and is_undone(reached[0], exchanges[at + 1 :]):
            deed = Deed(edits, planned=planned)
        elif edits and not (deed.asked or planned) and "\n" in exchange[-1].text:
            deed = Deed(edits)  # with no request above it, one line of a long report is a fragment
        made = {
            one.subject: one for turn in exchange if (one := _commit(turn)) and one.subject not in subjects
        }
        subjects |= made.keys()
        if commits := [one for one in made.values() if not is_upkeep(one.subject)]:
            # Its message tells it better than a report does, which is of the last step only.
            if any(one.edits for one in pending) or len(commits) > 1 or commits[0].why:
                plan = next((one.planned for one in [*pending, deed] if one.planned), None)
                deed = Deed(edits + sum(one.edits for one in pending), planned=plan)
            deeds.append(replace(deed, commits=commits))
            pending = []
        elif not (
            made or is_upkeep(exchange[0].text[:120]) or (deed.reached and is_upkeep(deed.reached[0][:60]))
        ):
            pending.append(deed)
    if edited or subjects:
        changes = [one for one in pending if one.edits]
        told = [*deeds, *(one for one in changes if one.planned or one.reached)]
        # Several requests without their outcomes would read as a list of open faults.
        return told or [one for one in changes if one.asked and len(changes) == 1]
    # A session that changed nothing is told of by the first question that it answered.
    return [one for one in pending if one.reached][:1]


def _is_beside_the_code(path: str) -> bool:
    return path.endswith(".md") or bool(TEST_FILE.search(path))


def _planned(exchange: Turns) -> Cited | None:
    """A plan's title, and its first section, which says what it is for."""
    if not (plan := next((turn for turn in exchange if turn.form == "plan"), None)):
        return None
    lines = [line for line, _ in lines_of(plan.text[:2000].partition("```")[0])[1:]]
    heading = lines.pop(0) if lines and lines[0].startswith("#") else ""
    if lines and lines[0].startswith(("- ", "* ")):  # steps, with no word of their purpose
        lines = []
    section = [without_markup(line) for line in takewhile(lambda line: line[0] not in "#|", lines)]
    said = [one if one[-1] in ".:" else f"{one};" for line in section for one in sentences(line)]
    aim = leading(said, _AIM_LENGTH).removesuffix(CUT).rstrip("; ")
    # It tells in the present tense of what the work then changed.
    before = BEFORE if aim and _SETTING.match(heading) else ""
    return f"{unlabelled(plan_title(plan))}. {before}{aim}".strip(), plan.id


def _commit(turn: StoredTurn) -> Commit | None:
    if not (message := message_of(turn)):
        return None
    subject, body = message
    opening = sentences(" ".join(re.split(r"\n\s*(?:[-*]|\d\.) ", "\n" + body[0])[0].split())) if body else []
    why = leading(takewhile(lambda one: one.endswith("."), opening), _WHY_LENGTH).removesuffix(CUT).strip()
    return Commit(subject, turn.id, why, len("".join(body)))


def asked_in(session: Session, exchange: Turns) -> Cited | None:
    turn = exchange[0]
    if turn.form not in ("prompt", "delegation") or is_chore(turn) or is_paste(turn):
        return None
    text = relative(ask_in(turn, _ASK_LENGTH), session).removesuffix(CUT).strip()
    is_whole = not ("[pasted" in text or text.startswith(CUT) or text.endswith(("…", ":")))
    stands_alone = len(subject_words(text)) >= _ASK_WORDS and not _ANSWERS.match(text)
    return (text, turn.id) if is_whole and stands_alone else None
