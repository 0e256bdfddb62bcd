"""An ordered run of commands that several sessions repeat, such as a release, is proposed as a skill."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from difflib import SequenceMatcher

from sqlalchemy import select

from backstory.dream.promotion.stages import stages_of
from backstory.dream.shell import is_unsafe, names_this_machine, went_well
from backstory.dream.step import Observation, Snapshot
from backstory.model.changes import Change, dreamed_id
from backstory.model.notes import Evidence, slug
from backstory.model.results import Session, StoredTurn
from backstory.model.skills import skill_path
from backstory.store import schema
from backstory.store.history import list_turns
from backstory.store.observations import Observed, last_observed, observed
from backstory.store.tombstones import buried

SESSIONS, STAGES, OWN_STAGES = 3, 3, 2
_KIND = "stage"
_REACH, _PAUSE, _LATEST, _LONGEST_LINE = 6, timedelta(hours=1), 12, 300
_PURPOSE = re.compile(r"release|publish|deploy|migrat|rollout|upgrade|backup|restore|generate")
_ARGUMENT = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""")

Run = list[Observed]


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    """Keep the stages that are not everyday work, and those around them. None holds a command's text."""
    if not session.project or session.parent:
        return
    passed = [turn for turn in turns if turn.form == "command" and went_well(turn)]
    staged = [(turn, stage) for turn in passed for stage in dict.fromkeys(stages_of(turn.text))]
    for place, (turn, stage) in enumerate(staged):
        if not all(near.is_everyday for _, near in staged[max(place - _REACH, 0) : place + _REACH + 1]):
            yield Observation(_KIND, stage.name, turn.id, {"place": place, "own": not stage.is_everyday})


def skills(snapshot: Snapshot) -> Iterator[Change]:
    keys = [session.key for session in snapshot.sessions]
    seen = observed(snapshot.connection, snapshot.caller, _KIND, sessions=keys)
    covered: set[tuple[str, str]] = set()
    for project, name in sorted({(one.project, one.key) for one in seen if one.project and one.data["own"]}):
        if (project, name) in covered or not (runs := _repeated(_runs_around(snapshot, project, name))):
            continue
        own = [one.key for one in runs[0] if one.data["own"]]
        # A procedure may gain or lose a stage, and is still the one that was proposed, refused or forgotten.
        ids = [dreamed_id("promotion", "skill", project, one) for one in own]
        if covered.isdisjoint((project, one) for one in own) and not _any_known(snapshot, ids):
            main = next((one for one in reversed(own) if _PURPOSE.search(one)), own[-1])
            yield _skill(snapshot, ids[own.index(main)], project, main, runs)
        covered.update((project, one) for one in own)


def _any_known(snapshot: Snapshot, ids: list[str]) -> bool:
    stored = snapshot.connection.scalar(select(schema.notes.c.id).where(schema.notes.c.key.in_(ids)).limit(1))
    return bool(stored or buried(snapshot.connection, ids))


def _runs_around(snapshot: Snapshot, project: str, name: str) -> list[Run]:
    """What each of the latest sessions ran around its last use of a stage, the latest session first."""
    connection, caller, sessions = snapshot.connection, snapshot.caller, schema.sessions.c
    uses = last_observed(connection, caller, _KIND, name, schema.projects.c.name == project)
    last = {one.session: one for one in sorted(uses, key=lambda one: (one.time, one.data["place"]))}
    if len(last) < SESSIONS:
        return []
    latest = sorted(last, key=lambda key: last[key].time, reverse=True)[:_LATEST]
    # The skill is the whole project's, so it draws on no session that is one person's or one role's.
    common = set(
        connection.scalars(select(sessions.key).where(sessions.key.in_(latest), sessions.audience == "store"))
    )
    runs: dict[str, dict[str, Observed]] = defaultdict(dict)
    around = observed(connection, caller, _KIND, sessions=latest)
    for one in sorted(around, key=lambda one: one.data["place"]):
        middle = last[one.session]
        if (
            abs(one.data["place"] - middle.data["place"]) <= 2 * _REACH
            and abs(one.time - middle.time) <= _PAUSE
        ):
            runs[one.session].pop(one.key, None)  # of a stage that was tried again, the last try counts
            runs[one.session][one.key] = one
    return [list(runs[key].values()) for key in latest if key in common]


def _repeated(runs: list[Run]) -> list[Run]:
    """Cut runs down to the stages that they share in one order. Most of them must agree."""
    for first in range(len(runs) - SESSIONS + 1):
        shared, agreeing = runs[first], [runs[first]]
        for run in runs[first + 1 :]:
            blocks = SequenceMatcher(None, _names(shared), _names(run), autojunk=False).get_matching_blocks()
            both = [one for start, _, size in blocks for one in shared[start : start + size]]
            if len(both) >= STAGES and sum(one.data["own"] for one in both) >= OWN_STAGES:
                shared = both
                agreeing.append(run)
        if len(agreeing) >= max(SESSIONS, len(runs) / 2):
            return [[one for one in run if one.key in _names(shared)] for run in agreeing]
    return []


def _names(run: Run) -> list[str]:
    return [one.key for one in run]


def _skill(snapshot: Snapshot, id: str, project: str, main: str, runs: list[Run]) -> Change:
    cited = list(dict.fromkeys(one.turn for run in runs for one in run))
    turns = list_turns(snapshot.connection, snapshot.caller, schema.turns.c.key.in_(cited))
    typed = {turn.id: re.sub(r"^cd [/~]\S* && ", "", turn.text.strip()) for turn in turns}
    lines: dict[str, str] = {}
    for uses in zip(*runs, strict=True):
        line, *others = (typed[one.turn] for one in uses)
        stages = {stage.name for stage in stages_of(line)}
        if not _can_be_passed_on(line) or not stages <= set(_names(runs[0])):
            lines[uses[0].turn + uses[0].key] = f"{uses[0].key} <arguments>"
        else:
            lines.setdefault(uses[0].turn, _with_blanks(line, others))
    own = [f"`{one.key}`" for one in runs[0] if one.data["own"]]
    commands = "\n".join(lines.values())
    has_blanks = "<value>" in commands or "<arguments>" in commands
    text = (
        f"The steps around `{main}` in {project}. Use when the task calls for {' or '.join(own)}.\n\n"
        f"{len(runs)} sessions ran these in this order, and each passed. Stop if one fails."
        f"{' Fill in what stands in angle brackets.' * has_blanks}\n\n```sh\n{commands}\n```"
    )
    return Change(
        "add",
        id,
        f"{len(runs)} sessions ran these commands in this order. See `backstory skills`.",
        tuple(Evidence("turn", turn) for turn in cited),
        kind="reference",
        text=text,
        project=project,
        layer="project",
        path=skill_path(project, slug(main)),
        waits=True,
    )


def _can_be_passed_on(line: str) -> bool:
    is_plain = len(line) <= _LONGEST_LINE and "\n" not in line and "```" not in line
    return is_plain and not (is_unsafe(line) or names_this_machine(line))


def _with_blanks(line: str, others: list[str]) -> str:
    """A word that most other sessions had something else in place of, such as a version, becomes a blank."""
    words = _ARGUMENT.findall(line)
    replaced = [
        place
        for other in others
        for edit, start, end, _, _ in SequenceMatcher(None, words, _ARGUMENT.findall(other)).get_opcodes()
        if edit == "replace"
        for place in range(start, end)
    ]
    varies = (
        place and replaced.count(place) >= len(others) / 2 and word[0] not in "-|&;"
        for place, word in enumerate(words)
    )
    return " ".join("<value>" if blank else word for word, blank in zip(words, varies, strict=True))
