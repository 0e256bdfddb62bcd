"""Notes from what was explained: a fault and its fix, the reason for a design, how the code works."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache

from backstory.dream.explanations.finding import HEADING
from backstory.dream.explanations.in_answers import in_answers
from backstory.dream.explanations.in_commits import in_commits
from backstory.dream.explanations.in_prompts import in_prompts
from backstory.dream.explanations.in_replies import in_replies
from backstory.dream.explanations.revisions import Revision, bearing, revisions_in, terms_of
from backstory.dream.saved import citing
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.results import Session, StoredTurn
from backstory.store.notes import find_note
from backstory.store.observations import Observed, last_observed, observed
from backstory.store.schema import projects

NAME, _REVISION = "explanations", "revision"
# The kinds under which each term leads to the key of a finding, or of a revision.
_INDEX = {NAME: "explained-term", _REVISION: "revised-term"}
_LATER, _MOST_LATER = "\n\nLater, on ", 2
_REASONS = {
    "lesson": "A fault was explained and fixed.",
    "decision": "A choice of design was stated.",
    "fact": "A question about the code was answered.",
}


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    for find in (in_commits, in_replies, in_prompts, in_answers):
        for one in find(session, turns):
            id = dreamed_id(NAME, one.identity)
            data = {"kind": one.kind, "text": one.text, "turns": one.turns, "stands": one.stands}
            yield from _indexed(Observation(NAME, id, one.turns[0], data), terms_of(one.text))
    for turn, revision in revisions_in(session, turns):
        yield from _indexed(Observation(_REVISION, turn, turn, asdict(revision)), revision.terms)


def _indexed(one: Observation, terms: Iterable[str]) -> list[Observation]:
    return [one, *(Observation(_INDEX[one.kind], term, one.turn, {"key": one.key}) for term in terms)]


def propose(snapshot: Snapshot) -> Iterator[Change]:
    """A note is made from all that bears on it, in whatever order the sessions are dreamed."""
    connection, caller = snapshot.connection, snapshot.caller

    @cache
    def led_to(kind: str, project: str | None, term: str) -> set[str]:
        found = last_observed(connection, caller, _INDEX[kind], term, projects.c.name == project)
        return {one.data["key"] for one in found}

    def sharing(kind: str, project: str | None, terms: Iterable[str]) -> set[str]:
        return {key for term in terms for key in led_to(kind, project, term)}

    keys = [session.key for session in snapshot.sessions]
    due = {one.key for one in observed(connection, caller, NAME, sessions=keys)}
    for one in observed(connection, caller, _REVISION, sessions=keys):
        due |= sharing(NAME, one.project, Revision(**one.data).terms)
    sightings: dict[str, list[Observed]] = {}
    for one in observed(connection, caller, NAME, keys=due):
        sightings.setdefault(one.key, []).append(one)
    for id, its in sightings.items():
        if its[-1].data["stands"]:
            first = next(one for one in its if one.data["stands"])
            related = sharing(_REVISION, first.project, terms_of(first.data["text"]))
            yield from _written(snapshot, first, observed(connection, caller, _REVISION, keys=related))
        elif (note := find_note(connection, caller, id)) and note.author == "dream":
            yield Change("archive", note.id, "Its session went on to take it back.", version=note.version)


def _written(snapshot: Snapshot, finding: Observed, revisions: Sequence[Observed]) -> Iterator[Change]:
    later = _what_came_later(finding, revisions)
    kind, lines = finding.data["kind"], "".join(later.values())
    if (note := find_note(snapshot.connection, snapshot.caller, finding.key)) is None:
        yield Change(
            *("add", finding.key, _REASONS[kind]),
            citing([*finding.data["turns"], *later]),
            kind=kind,
            text=finding.data["text"] + lines,
            project=finding.project,
            valid_from=finding.time,
        )
    elif later and note.author == "dream" and note.status == "current":
        # What a merge has added to the note stays.
        text = re.sub(f"{_LATER}.*", "", note.text) + lines
        cited = [one.reference for one in note.evidence if one.kind == "turn"]
        reason = "Later work revised what it says."
        yield Change("edit", note.id, reason, citing([*cited, *later]), note.version, text=text)


def _what_came_later(finding: Observed, revisions: Sequence[Observed]) -> dict[str, str]:
    """The lines of the closest revisions, by their turns' ids, the oldest first."""
    said = HEADING.sub("", finding.data["text"]).partition("\n\nFiles: ")[0]
    close: dict[str, tuple[float, Observed]] = {}
    for one in revisions:
        # A commit that was amended or picked again is no revision of itself.
        is_itself = one.data["subject"] and said.lower().startswith(one.data["subject"].lower())
        if one.time > finding.time and not is_itself and (found := bearing(Revision(**one.data), said)):
            close.setdefault(found[1], (found[0], one))
    closest = sorted(close, key=lambda told: -close[told][0])[:_MOST_LATER]
    return {
        one.turn: f"{_LATER}{one.time:%Y-%m-%d}, {told} ({one.turn})"
        for told, (_, one) in close.items()
        if told in closest
    }


STEP = Step(NAME, propose, observe)
