"""Have the model read what is new in a session, and keep what the turns bear out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from backstory.dream.language.asking import Asker
from backstory.dream.language.keeping import Keep
from backstory.dream.language.pieces import Shown, numbered, pieces_of, spoken
from backstory.dream.language.prompts import (
    MOST_CLAIMS,
    MOST_DIGEST,
    MOST_GROUNDS,
    MOST_PHRASES,
    READING,
    Cited,
    Findings,
    as_data,
    steered,
)
from backstory.dream.language.provider import Failed, NoAnswer
from backstory.dream.language.support import Backed, Dropped, Use, check, polarity, squeezed
from backstory.dream.step import Observation
from backstory.model.history import GIT
from backstory.model.ids import derived_id
from backstory.model.redaction import redact
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.asks import says_something
from backstory.recall.briefs.prose import clipped
from backstory.recall.terms import terms_of
from backstory.settings.language_model import LanguageModel
from backstory.store.observations import CLAIM, DIGEST, FAILED, READ, Observed

_GROUND_LENGTH = 190
_FIRST_POINTS, _LATEST_POINTS = 2, 6
_MOST_WORDS = 20
_PHRASE = re.compile(r"[^\W_][\w+#.'-]{0,30}(?: [\w+#.'-]{1,30}){0,4}")


@dataclass(frozen=True, slots=True)
class Job:
    session: Session
    turns: Sequence[StoredTurn]
    """All of them, in order."""
    earlier: Sequence[Observed] = ()
    steering: str = ""
    """That of its project's `backstory.toml`."""
    failures: int = 0
    """How many dreams have tried to read it in vain."""


@dataclass(frozen=True, slots=True)
class Reading:
    session: Session
    waits: str | None
    """Why it was not read to its end. It must then stay undreamed."""
    dropped: list[Dropped]


class SessionReader:
    def __init__(self, job: Job, settings: LanguageModel, steering: str) -> None:
        self.session, self.system = job.session, steered(READING, steering, job.steering)
        self._asked = {"model": settings.model, "steering": derived_id("", steering) if steering else None}
        self._outputs = [squeezed(turn.output) for turn in job.turns if turn.output]
        self._claims: list[Observation] = []
        self._digest: dict[str, Any] = {"points": [], "words": []}
        self._dropped: list[Dropped] = []
        self._mark: Observation | None = None
        self._failures = job.failures
        turns = spoken(job.turns)
        read = self._resume(job)
        is_talk = self.session.client != GIT and self.session.parent is None
        if not (is_talk and any(turn.form != "reply" and says_something(turn) for turn in turns)):
            turns = []
        self.pieces = list(pieces_of([turn for turn in turns if turn.id not in read], settings.input_tokens))

    def _resume(self, job: Job) -> set[str]:
        """Return the turns that are paid for. Another model, or a new steering prompt, reads them anew."""
        earlier = [Observation(one.kind, one.key, one.turn, one.data) for one in job.earlier]
        mark = next((one for one in earlier if one.kind == READ), None)
        ids = [turn.id for turn in job.turns]
        if mark is None or mark.turn not in ids or mark.data["model"] != self._asked["model"]:
            return set()
        if self._asked["steering"] not in (None, mark.data["steering"]):
            return set()
        self._mark, self._asked = mark, mark.data
        current = [one for one in earlier if one.data.get("asked") == mark.data]
        self._claims = [one for one in current if one.kind == CLAIM]
        self._digest = next((one.data for one in current if one.kind == DIGEST), self._digest)
        return set(ids[: ids.index(mark.turn) + 1])

    def text_of(self, piece: Sequence[Shown]) -> str:
        so_far = [point["text"] for point in self._digest["points"]]
        return as_data({"project": self.session.project, "digest_so_far": so_far, "turns": numbered(piece)})

    def read(self, asker: Asker, keep: Keep) -> Reading:
        waits = None
        try:
            for piece in self.pieces:
                self._take(asker.ask(self.system, self.text_of(piece), Findings), piece)
                keep(list(self._observations()))
        except NoAnswer as failure:
            waits = str(failure)
            if isinstance(failure, Failed):
                turn = self.pieces[0][0].turn.id
                keep([Observation(FAILED, self.session.key, turn, {"times": self._failures + 1})])
        return Reading(self.session, waits, self._dropped)

    def _observations(self) -> Iterator[Observation]:
        yield from [self._mark] if self._mark else []
        yield from self._claims
        if points := self._digest["points"]:
            text, cited = " ".join(point["text"] for point in points), [point["turn"] for point in points]
            data = self._digest | {"text": text, "turns": cited, "asked": self._asked}
            yield Observation(DIGEST, self.session.key, points[-1]["turn"], data)

    def _take(self, found: Findings, piece: Sequence[Shown]) -> None:
        turns = [shown.turn for shown in piece]
        for decision in found.decisions[:MOST_CLAIMS]:
            for backed in self._backed([decision], turns, "knowledge"):
                chosen = polarity(backed.text)[0]
                options = self._backed(decision.rejected[:MOST_GROUNDS], turns, "option")
                rejected = [one for one in options if not set(terms_of(one.text)) <= chosen]
                reasons = self._backed(decision.reasons[:MOST_GROUNDS], turns, "knowledge")
                self._claim("decision", backed, reasons, rejected)
        for backed in self._backed(found.facts[:MOST_CLAIMS], turns, "knowledge"):
            self._claim("fact", backed)
        told = self._backed(found.digest[:MOST_DIGEST], turns, "account")
        new = [{"text": sentence(one.text), "quote": one.quote, "turn": one.turn.id} for one in told]
        points = list({point["text"]: point for point in [*self._digest["points"], *new]}.values())
        del points[_FIRST_POINTS:-_LATEST_POINTS]
        said = set(re.findall(r"\d+", " ".join(shown.text for shown in piece)))
        phrases = [redact(squeezed(phrase)) for phrase in found.search_words[:MOST_PHRASES]]
        words = [one for one in phrases if _PHRASE.fullmatch(one) and set(re.findall(r"\d+", one)) <= said]
        words = list(dict.fromkeys([*self._digest["words"], *words]))[-_MOST_WORDS:]
        self._digest = {"points": points, "words": words}
        self._mark = Observation(READ, self.session.key, turns[-1].id, self._asked)

    def _backed(self, items: Sequence[Cited], turns: Sequence[StoredTurn], use: Use) -> list[Backed]:
        checked = [check(cited, turns, use, self._outputs) for cited in items]
        self._dropped += [one for one in checked if isinstance(one, Dropped)]
        return [one for one in checked if isinstance(one, Backed)]

    def _claim(
        self, kind: str, backed: Backed, reasons: Sequence[Backed] = (), rejected: Sequence[Backed] = ()
    ) -> None:
        text = sentence(backed.text)
        data = {
            "kind": kind,
            "text": text,
            "quote": backed.quote,
            "reasons": [clipped(redact(one.text), _GROUND_LENGTH) for one in reasons],
            "rejected": [clipped(redact(one.text), _GROUND_LENGTH) for one in rejected],
            "turns": list(dict.fromkeys(one.turn.id for one in (backed, *reasons, *rejected))),
            "asked": self._asked,
        }
        if all(one.data["text"] != text for one in self._claims):
            self._claims.append(Observation(CLAIM, self.session.key, backed.turn.id, data))


def sentence(text: str) -> str:
    return redact(text if text.endswith((".", "!", "?", "。")) else f"{text}.")
