"""Add the story of the work, as the model tells it, to the pages that the themes step writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from backstory.dream.language.asking import Asker
from backstory.dream.language.drafts import is_ours
from backstory.dream.language.keeping import Keep
from backstory.dream.language.pieces import Shown, numbered
from backstory.dream.language.prompts import MOST_POINTS, WRITING_A_PAGE, Page, as_data, steered
from backstory.dream.language.provider import NoAnswer
from backstory.dream.language.reading import sentence
from backstory.dream.language.support import Backed, Dropped, check
from backstory.dream.step import Observation, Snapshot
from backstory.model.changes import Change
from backstory.model.ids import SESSION, derived_id
from backstory.model.notes import Evidence
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.store.history import list_turns
from backstory.store.links import linking_to, links_of
from backstory.store.notes import find_note
from backstory.store.observations import CLAIM, DIGEST, observed
from backstory.store.schema import turns

PAGE = "page-point"
HEADING = "## The story so far"
_MOST_QUOTES = 150
_SECTION = re.compile(rf"\n\n{HEADING}\n(?:\n?- [^\n]*)*")


@dataclass(frozen=True, slots=True)
class Story:
    theme: str
    sessions: list[str]
    quotes: list[Shown]
    """What the readings of its sessions found telling, the oldest first."""

    @property
    def fingerprint(self) -> str:
        return derived_id("", *(shown.text for shown in self.quotes))


class PageWriter:
    def __init__(self, snapshot: Snapshot, asker: Asker, keep: Keep) -> None:
        self._snapshot, self._asker, self._keep = snapshot, asker, keep
        self._reading = (snapshot.connection, snapshot.caller)
        self.waiting: dict[str, str] = {}
        self.dropped: list[Dropped] = []

    def added_to(self, changes: Sequence[Change]) -> list[Change]:
        """A story is kept, and put back whenever its page is made anew, so no writer undoes the other."""
        changes = self._with_texts(changes)
        stories = {one.note: story for one in changes if (story := self._story(one))}
        points: dict[str, list[Observation]] = {id: [] for id in stories}
        for one in observed(*self._reading, PAGE, keys=list(stories)):
            points[one.key].append(Observation(one.kind, one.key, one.turn, one.data))
        due = [
            story
            for id, story in stories.items()
            if len({shown.turn.session for shown in story.quotes}) > 1
            and not any(one.data["from"] == story.fingerprint for one in points[id])
        ]
        dreamed = {session.key for session in self._snapshot.sessions}
        for story, written in self._asker.side_by_side(self._write, due):
            if isinstance(written, NoAnswer):
                self.waiting |= dict.fromkeys(dreamed.intersection(story.sessions), str(written))
            else:
                points[story.theme] = written
        return [
            _with_story(one, stories[one.note], points[one.note]) if one.note in stories and one.text else one
            for one in changes
        ]

    def _with_texts(self, changes: Sequence[Change]) -> list[Change]:
        """A theme whose story had to wait may need no other change of its text by now."""
        linking = linking_to(*self._reading, "includes", [one.key for one in self._snapshot.sessions])
        taken = {one.note for one in (*self._snapshot.proposed, *changes) if one.text or one.action != "edit"}
        edits: dict[str, Change] = {}
        for id in sorted({id for ids in linking.values() for id in ids} - taken):
            if (note := find_note(*self._reading, id)) and note.kind == "theme" and is_ours(note):
                own = Change("edit", id, "A language model told its story.", version=note.version)
                edit = next((one for one in changes if one.note == id), own)
                edits[id] = replace(edit, text=note.text, evidence=note.evidence)
        return [*(one for one in changes if one.note not in edits), *edits.values()]

    def _story(self, change: Change) -> Story | None:
        note = find_note(*self._reading, change.note)
        if not change.text or (note or change).kind != "theme" or (note and not is_ours(note)):
            return None
        links = change.links or links_of(*self._reading, [change.note])[change.note]
        keys = [one.target for one in links if one.relation == "includes" and one.target.startswith(SESSION)]
        cited = [point for one in observed(*self._reading, DIGEST, keys=keys) for point in one.data["points"]]
        cited += [one.data | {"turn": one.turn} for one in observed(*self._reading, CLAIM, keys=keys)]
        quotes: dict[str, dict[str, None]] = {}
        for one in cited:
            quotes.setdefault(one["turn"], {})[one["quote"]] = None
        shown, room = [], self._asker.settings.input_tokens
        for turn in list_turns(*self._reading, turns.c.key.in_(quotes), limit=_MOST_QUOTES):
            text = " […] ".join(sorted(quotes[turn.id]))
            if (room := room - estimate_tokens(text) - 25) >= 0:
                shown.append(Shown(turn, text))
        return Story(change.note, keys, shown[::-1])

    def _write(self, story: Story) -> list[Observation]:
        system = steered(WRITING_A_PAGE, self._snapshot.steering)
        page = self._asker.ask(system, as_data({"turns": numbered(story.quotes)}), Page)
        sources = [shown.turn for shown in story.quotes]
        checked = [check(point, sources, "account") for point in page.points[:MOST_POINTS]]
        self.dropped += [one for one in checked if isinstance(one, Dropped)]
        told = {sentence(one.text): one.turn.id for one in checked if isinstance(one, Backed)}
        # An answer of which nothing stood is kept too, or it would be paid for in every dream.
        found = [
            Observation(PAGE, story.theme, turn, {"from": story.fingerprint, "place": place, "text": text})
            for place, (text, turn) in enumerate((told or {"": sources[-1].id}).items())
        ]
        self._keep(found)
        return found


def _with_story(change: Change, story: Story, points: Sequence[Observation]) -> Change:
    its = {shown.turn.id for shown in story.quotes}
    points = [
        one
        for one in sorted(points, key=lambda one: one.data["place"])
        if one.data["text"] and one.turn in its
    ]
    text = _SECTION.sub("", change.text or "")
    if points:
        lines = "\n".join(f"- {one.data['text']} ({one.turn})" for one in points)
        head, heading, rest = text.partition("\n\n## ")
        text = f"{head.rstrip()}\n\n{HEADING}\n\n{lines}{heading}{rest}"
    evidence = dict.fromkeys([*change.evidence, *(Evidence("turn", one.turn) for one in points)])
    return replace(change, text=text, evidence=tuple(evidence))
