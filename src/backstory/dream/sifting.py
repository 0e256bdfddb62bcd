"""Keep, of what a step proposes, only what is new, wanted, and no more visible than its sources."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, select

from backstory.model.changes import Change
from backstory.model.dreams import Proposal
from backstory.model.note_paths import layer_of
from backstory.model.note_text import clean, clean_all, clean_subject
from backstory.model.notes import AUDIENCES, Layer, Note, folder_of, slug
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.store.database import among
from backstory.store.dreams import fingerprint, refused
from backstory.store.links import links_of
from backstory.store.notes import find_note, has_text, list_notes
from backstory.store.schema import notes, sessions, turns
from backstory.store.tombstones import buried

CONTENT = ("kind", "text", "path", "subject", "reasons", "rejected")
_PRIVATE_LAYERS: dict[str, Layer] = {"owner": "user", "agent": "agent"}


def drawn_from(change: Change) -> set[str]:
    """The keys of the turns, sessions and notes that a change may quote."""
    linked = {link.target for link in change.links or () if link.relation != "about"}
    return linked | {one.reference for one in change.evidence if one.kind in ("turn", "source")}


class Sieve:
    def __init__(self, connection: Connection, caller: Caller) -> None:
        self._connection, self._caller = connection, caller
        self.kept: list[tuple[Proposal, set[str]]] = []
        """Each with the keys whose forgetting erases it."""
        self._added: dict[str, Proposal] = {}
        self._done: set[tuple[str, str]] = set()

    @property
    def changes(self) -> list[Change]:
        return [proposal.change for proposal, _ in self.kept]

    def take(self, step: str, proposed: Iterable[Change]) -> None:
        changes = [_redacted(change) for change in proposed]
        ids = {change.note for change in changes}
        unwanted, gone = refused(self._connection, self._caller, ids), buried(self._connection, ids)
        stored = among(self._connection, select(notes.c.key), notes.c.key, ids)
        for change in changes:
            if change.note in gone or fingerprint(change) in unwanted:
                continue
            if change.action != "add":
                self._take_revision(step, change)
            elif change.note not in stored and change.note not in self._added:
                self._take_new(step, change)

    def _take_new(self, step: str, change: Change) -> None:
        kind = change.kind or "fact"
        needed = self._private_audiences(change)
        if not change.text or len(needed) > 1:
            return
        if needed - {AUDIENCES[_layer(change)]}:
            layer = _PRIVATE_LAYERS[needed.pop()]
            name = (
                change.path.rpartition("/")[2]
                if change.path
                else f"{slug(change.text, 5)}-{change.note[2:]}.md"
            )
            path = f"{folder_of(layer, 'fact', None, self._caller.agent)}/{name}"
            change = replace(change, layer=layer, project=None, path=path)
        folder = folder_of(_layer(change), kind, change.project, self._caller.agent) + "/"
        twins = list_notes(self._connection, self._caller, has_text(change.text or ""), notes.c.kind == kind)
        if not any(twin.path.startswith(folder) for twin in twins):
            self._added[change.note] = self._keep(Proposal(0, step, change, kind, change.path or folder, ""))

    def _take_revision(self, step: str, change: Change) -> None:
        if change.by and not (
            change.by in self._added or find_note(self._connection, self._caller, change.by)
        ):
            return
        if added := self._added.get(change.note):
            proposal = Proposal(0, step, change, added.kind, added.place, added.change.text or "")
            sources = drawn_from(added.change)
        elif note := find_note(self._connection, self._caller, change.note):
            if change.version not in (None, note.version) or not (news := self._news(change, note)):
                return
            proposal = Proposal(0, step, replace(news, version=note.version), note.kind, note.path, note.text)
            linked = links_of(self._connection, self._caller, [note.id])[note.id]
            sources = drawn_from(replace(change, evidence=note.evidence, links=tuple(linked)))
        else:
            return
        change = proposal.change
        # A second rewriting was made without sight of the first, and would undo it.
        aspect = "status" if change.action != "edit" else "text" if change.text is not None else ""
        if (change.note, aspect) in self._done:
            return
        if change.action == "edit" and self._private_audiences(change) - {_audience(proposal.place)}:
            return
        if aspect:
            self._done.add((change.note, aspect))
        self._keep(proposal, sources)

    def _news(self, change: Change, note: Note) -> Change | None:
        if change.action != "edit":
            return change if note.status in ("current", "pending") else None
        same = {name: None for name in CONTENT if getattr(change, name) == getattr(note, name)}
        linked = links_of(self._connection, self._caller, [note.id])[note.id]
        if change.links is not None and set(change.links) == set(linked):
            same["links"] = None
        change = replace(change, **same)  # type: ignore[arg-type]
        return change if any(getattr(change, name) is not None for name in (*CONTENT, "links")) else None

    def _private_audiences(self, change: Change) -> set[str]:
        keys = drawn_from(change)
        found = {_audience(self._added[key].place) for key in keys if key in self._added}
        for query, column in (
            (select(sessions.c.audience).join_from(turns, sessions), turns.c.key),
            (select(sessions.c.audience), sessions.c.key),
            (select(notes.c.audience), notes.c.key),
        ):
            found |= among(self._connection, query, column, keys)
        return found - {"store"}

    def _keep(self, proposal: Proposal, more: Iterable[str] = ()) -> Proposal:
        change = proposal.change
        named = filter(None, (change.note, change.by, change.supersedes))
        proposal = replace(proposal, number=len(self.kept) + 1)
        self.kept.append((proposal, {*drawn_from(change), *named, *more}))
        return proposal


def _audience(place: str) -> str:
    return AUDIENCES[layer_of(place)]


def _layer(change: Change) -> Layer:
    if change.path:
        return layer_of(change.path)
    if change.kind == "theme":
        return "shared"
    return change.layer or ("user" if change.kind == "profile" else "project" if change.project else "shared")


def _redacted(change: Change) -> Change:
    """As the note would be stored, so that the two can be compared."""
    return replace(
        change,
        reason=clean(change.reason),
        text=change.text and clean(change.text),
        path=change.path and redact(change.path),
        subject=change.subject and clean_subject(change.subject),
        reasons=change.reasons and clean_all(change.reasons),
        rejected=change.rejected and clean_all(change.rejected),
    )
