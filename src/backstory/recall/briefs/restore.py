"""The sections that give a session back what it lost in a compaction or a crash."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal

from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import Run, commits_of, files_of, listed, relative, runs_of
from backstory.recall.briefs.asks import ask_in, is_housekeeping, plan_title, says_something
from backstory.recall.briefs.digest import ASK_LENGTH, OPEN, first_and_latest_ask, last_words
from backstory.recall.briefs.instructions import Instructions
from backstory.recall.briefs.layout import Line, Section
from backstory.recall.briefs.prose import clipped, without_markup
from backstory.recall.briefs.replies import announces, report_in
from backstory.recall.briefs.start import source_of
from backstory.store.samples import FIRST_PROMPTS, LATEST_PROMPTS

Occasion = Literal["compacted", "resumed", "elsewhere"]

_HEADINGS: dict[Occasion, str] = {
    "compacted": "This session, before it was compacted",
    "resumed": "This session, which stopped mid-turn",
    "elsewhere": "Another session here is mid-turn: it was cut off, or still runs in another window. "
    "Take up its work only if the user wants that",
}
_OWN_WORDS = "The user's own words, oldest first (UTC). Constraints still bind, later overrides earlier, "
_OWN_WORDS += "and earlier requests may be done"
_THEIR_WORDS = "What the user told that session, oldest first (UTC). Later overrides earlier"
_CLOSED_SHOWN = 8
_PLAN_STEP = re.compile(r"^(?:#{2,4} +(?:Step |Phase )?\d+[.:)]|\d+[.)]|[-*] \[ \]) +(.+)", re.MULTILINE)


def restore_sections(
    session: Session, turns: Sequence[StoredTurn], occasion: Occasion, now: datetime, tokens: int
) -> list[Section]:
    main = [turn for turn in turns if turn.thread is None and not is_housekeeping(turn)]
    instructions = Instructions(main, tokens)
    state = _state(session, main, instructions)
    if not state:
        return []
    restored = {session.key: f"the session that is restored ({occasion})"}
    still_open, closed = _work(main, instructions)
    words = _THEIR_WORDS if occasion == "elsewhere" else _OWN_WORDS
    said = instructions.lines(session.ended.date())
    unsaid = len(instructions) - len({line.item for line in said})
    is_sampled = sum(turn.form == "prompt" for turn in turns) >= FIRST_PROMPTS + LATEST_PROMPTS
    runs = runs_of(session, main)
    return [
        Section("", f"{_HEADINGS[occasion]} ({source_of(session, None, now)})", state, 7, 0, restored),
        Section("prompts", words, said, 14, unsaid, restored, is_sampled),
        Section("open items", "Open work", still_open, 5, 0, restored),
        Section(
            "closed items",
            "Finished or cancelled: not to be taken up unasked",
            closed[:_CLOSED_SHOWN],
            2.5,
            len(closed[_CLOSED_SHOWN:]),
            restored,
        ),
        Section("", "Files in hand", _files(session, turns), 3, 0, restored),
        Section("", "Commands that worked", _commands(runs, passed=True), 2.5, 0, restored),
        Section("", "Commands that failed when last run", _commands(runs, passed=False), 1, 0, restored),
    ]


def _state(session: Session, turns: Sequence[StoredTurn], instructions: Instructions) -> list[Line]:
    lines = []
    first, _ = first_and_latest_ask(turns)
    if first:
        label = (
            "Began with (since withdrawn or changed)" if instructions.touched(first) else "Goal at the start"
        )
        goal = relative(ask_in(first, ASK_LENGTH), session)
        lines.append(Line(0, f"{label}: {goal}", {first.id: "the session's goal"}))
    if reply := next((turn for turn in reversed(turns) if turn.form == "reply"), None):
        said = last_words(session, reply)
        is_answered = any(turn.form == "prompt" and turn.time > reply.time for turn in turns)
        label = "Agent, before the latest prompt" if is_answered else "Agent's last words"
        lines += [Line(1, f"{label}: {said}", {reply.id: "the agent's last words"})] * bool(said)
    return lines + _last_question(session, turns)


def _last_question(session: Session, turns: Sequence[StoredTurn]) -> list[Line]:
    """A last "yes" or "2" means nothing without what it answered."""
    talk = [turn for turn in turns if turn.form in ("prompt", "reply")]
    latest = max((number for number, turn in enumerate(talk) if turn.form == "prompt"), default=0)
    if not 0 < latest < len(talk) - 1 or says_something(talk[latest]) or talk[latest - 1].form != "reply":
        return []
    question = report_in(relative(talk[latest - 1].text, session), 0).question
    reasons = {talk[latest - 1].id: "what the latest prompt answered"}
    return [Line(2, f"The latest prompt answered: {question}", reasons)] if question else []


def _work(turns: Sequence[StoredTurn], instructions: Instructions) -> tuple[list[Line], list[Line]]:
    still_open: list[tuple[str, str]] = []
    closed: list[tuple[str, str]] = []
    lists = [turn for turn in turns if turn.form == "todo"]
    seen: set[str] = set()
    for turn in reversed(lists):
        for todo in turn.todos[:200]:
            if todo.text in seen:
                continue
            seen.add(todo.text)
            text = clipped(todo.text, 160)
            if todo.status not in OPEN:
                closed.append((f"{'Done' if todo.status == 'completed' else 'Cancelled'}: {text}", turn.id))
            elif turn is not lists[-1]:
                continue  # the agent rewrote its list, so this was reworded or dropped
            elif instructions.called_off(todo.text, turn.time):
                closed.append((f"Cancelled by the user: {text}", turn.id))
            else:
                still_open.append(
                    (f"{'In progress' if todo.status == 'in_progress' else 'To do'}: {text}", turn.id)
                )
    if plan := next((turn for turn in reversed(turns) if turn.form == "plan"), None):
        title = plan_title(plan)
        is_tracked = bool(lists) and lists[-1].time >= plan.time
        if instructions.called_off(title, plan.time, or_word="plan"):
            closed.append((f"Cancelled by the user: the plan {plan.id}, {title}", plan.id))
        elif is_tracked and not still_open:
            closed.append((f"Done: the plan {plan.id}, {title}", plan.id))
        elif is_tracked:
            still_open.append((f"Plan {plan.id}: {title}", plan.id))
        elif _moved_on(turns, plan):
            closed.append((f"Worked on, then left for later requests: the plan {plan.id}, {title}", plan.id))
        else:
            steps = "; ".join(clipped(without_markup(step), 70) for step in _PLAN_STEP.findall(plan.text)[:6])
            still_open.append((f"Plan {plan.id}, progress not tracked: {title}. {steps}", plan.id))
    closed = [(f"Committed: {subject}", id) for subject, id in list(commits_of(turns).items())[:3]] + closed
    closed.sort(key=lambda item: not item[0].startswith("Cancelled"))
    by_urgency = sorted(_numbered(still_open, "open work"), key=lambda line: line.text.startswith("To do"))
    return by_urgency, _numbered(closed, "closed work")


def _moved_on(turns: Sequence[StoredTurn], plan: StoredTurn) -> bool:
    """Whether work on a plan ended with a report, and the person then asked for something."""
    after = [turn for turn in turns if turn.time > plan.time]
    edited = next((number for number, turn in enumerate(after) if turn.form == "edit"), len(after))
    return any(
        one.form == "reply" and not announces(one.text) and other.form == "prompt" and says_something(other)
        for one, other in pairwise(after[edited:])
    )


def _numbered(items: Sequence[tuple[str, str]], why: str) -> list[Line]:
    return [Line(number, text, {id: why}) for number, (text, id) in enumerate(items)]


def _files(session: Session, turns: Sequence[StoredTurn]) -> list[Line]:
    changed = list(files_of(session, turns, "edit").items())
    read = [file for file in files_of(session, turns, "read").items() if file[0] not in dict(changed)]
    offers = [(0, changed[:2]), (0, changed[:6]), (1, read[:3]), (0, changed[:12]), (1, read[:5])]
    return [
        Line(
            item,
            f"{'Read' if item else 'Changed'}: {listed([path for path, _ in files])}",
            {id: "file in hand" for _, id in files},
        )
        for item, files in offers
        if files
    ]


def _commands(runs: Sequence[Run], *, passed: bool) -> list[Line]:
    runs = [run for run in runs if run.passed == passed][: 5 if passed else 2]
    return _numbered([(f"`{run.command}`", run.turn.id) for run in runs], "command")
