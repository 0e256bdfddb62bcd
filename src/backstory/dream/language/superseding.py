"""Set new claims against the close notes: drop what is known or outdated, and supersede what clashes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from backstory.dream.language.asking import Asker
from backstory.dream.language.keeping import Keep
from backstory.dream.language.prompts import JUDGING, Verdicts, as_data
from backstory.dream.language.provider import NoAnswer
from backstory.dream.language.support import LONGEST_CLAIM
from backstory.dream.peers import MOST_COMPARED, in_project
from backstory.dream.step import Observation, Snapshot
from backstory.model.changes import Change
from backstory.model.ids import derived_id
from backstory.recall import word_vectors
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.recall.terms import terms_of
from backstory.store.notes import holds, list_notes
from backstory.store.observations import observed
from backstory.store.schema import notes

VERDICT = "verdict"
MOST_CLOSE = 4
_CLOSE = 0.3
_CLAIMS_A_CALL = 12


@dataclass(frozen=True, slots=True)
class Rival:
    """A current note, or an earlier claim of this dream."""

    id: str
    text: str
    time: datetime
    by_person: bool = False


@dataclass(frozen=True, slots=True)
class Case:
    claim: Change
    rivals: list[Rival]

    @property
    def fingerprint(self) -> str:
        return derived_id("", *sorted(f"{rival.id} {rival.text}" for rival in self.rivals))

    def shown(self, number: int) -> dict[str, object]:
        listed = [{"note": place, "text": rival.text} for place, rival in enumerate(self.rivals, 1)]
        return {"claim": number, "text": self.claim.text, "notes": listed}

    def named(self, numbers: Sequence[int]) -> list[str]:
        return [rival.id for place, rival in enumerate(self.rivals, 1) if place in numbers]


def settled(
    snapshot: Snapshot, claims: Sequence[Change], asker: Asker, keep: Keep
) -> tuple[list[Change], dict[str, str]]:
    """Return the changes to propose, and by id why a claim could not be judged."""
    projects = dict.fromkeys(claim.project for claim in claims)
    cases = [
        case
        for name in projects
        for case in _cases(snapshot, name, [claim for claim in claims if claim.project == name])
    ]
    kept = observed(snapshot.connection, snapshot.caller, VERDICT, keys=[case.claim.note for case in cases])
    verdicts = {one.key: one.data for one in kept}
    open_cases = [
        case
        for case in cases
        if case.rivals and verdicts.get(case.claim.note, {}).get("among") != case.fingerprint
    ]

    def judge(batch: list[Case]) -> list[Observation]:
        found = _judged(batch, asker)
        keep(found)
        return found

    waiting: dict[str, str] = {}
    for batch, found in asker.side_by_side(judge, _batches(open_cases, asker.settings.input_tokens)):
        if isinstance(found, NoAnswer):
            waiting |= {case.claim.note: str(found) for case in batch}
        else:
            verdicts |= {one.key: one.data for one in found}
    judged = [case for case in cases if case.claim.note not in waiting]
    return list(_changes(judged, verdicts, set(waiting))), waiting


def _cases(snapshot: Snapshot, project: str | None, claims: list[Change]) -> Iterator[Case]:
    """The oldest claim first. Only a note of the claim's own scope can be replaced by it."""
    scope = (in_project(snapshot, project), notes.c.audience == ("store" if project else "owner"))
    wanted = (*scope, notes.c.kind.in_(["decision", "fact"]), holds(snapshot.now))
    rivals = [
        Rival(note.id, note.text, note.valid_from, note.author == "person")
        for note in list_notes(snapshot.connection, snapshot.caller, *wanted, limit=MOST_COMPARED)
        # A claim is one sentence, and cannot take the place of a page.
        if len(note.text) <= LONGEST_CLAIM
    ]
    stored = len(rivals)
    claims = sorted(claims, key=lambda claim: (claim.valid_from, claim.note))
    rivals += [Rival(claim.note, claim.text or "", claim.valid_from or snapshot.now) for claim in claims]
    vectors = word_vectors.embed([rival.text for rival in rivals])
    for place, claim in enumerate(claims, stored):
        nearness, terms = vectors[:place] @ vectors[place], set(terms_of(rivals[place].text))
        close = [at for at in np.argsort(-nearness, kind="stable")[:MOST_CLOSE] if nearness[at] >= _CLOSE]
        yield Case(claim, [rivals[at] for at in close if terms & set(terms_of(rivals[at].text))])


def _batches(cases: Sequence[Case], tokens: int) -> Iterator[list[Case]]:
    batch: list[Case] = []
    used = 0
    for case in cases:
        size = estimate_tokens(as_data(case.shown(0)))
        if batch and (used + size > tokens or len(batch) == _CLAIMS_A_CALL):
            yield batch
            batch, used = [], 0
        batch.append(case)
        used += size
    if batch:
        yield batch


def _judged(batch: list[Case], asker: Asker) -> list[Observation]:
    answer = asker.ask(JUDGING, as_data([case.shown(n) for n, case in enumerate(batch, 1)]), Verdicts)
    given = {verdict.claim: verdict for verdict in answer.verdicts}
    found = []
    for number, case in enumerate(batch, 1):
        same, against = (given[number].same_as, given[number].contradicts) if number in given else ([], [])
        data = {"among": case.fingerprint, "same": case.named(same), "against": case.named(against)}
        found.append(Observation(VERDICT, case.claim.note, case.claim.evidence[0].reference, data))
    return found


def _changes(
    cases: Sequence[Case], verdicts: dict[str, dict[str, list[str]]], gone: set[str]
) -> Iterator[Change]:
    """The model says what clashes. Which side is newer, the clock says."""
    for case in cases:
        claim, verdict = case.claim, verdicts.get(case.claim.note, {})
        standing = [rival for rival in case.rivals if rival.id not in gone]
        repeats = any(rival.text.casefold() == (claim.text or "").casefold() for rival in standing)
        against = [rival for rival in standing if rival.id in verdict.get("against", ())]
        is_known = any(rival.id in verdict.get("same", ()) for rival in standing if rival not in against)
        is_outdated = any(claim.valid_from and rival.time > claim.valid_from for rival in against)
        if repeats or is_known or is_outdated:
            gone.add(claim.note)
        elif against:
            old = against[0]
            gone.add(claim.note if old.by_person else old.id)
            reason = f"{claim.reason} It contradicts {old.id}, which is older."
            yield replace(claim, supersedes=old.id, waits=old.by_person, reason=reason)
        else:
            yield claim
