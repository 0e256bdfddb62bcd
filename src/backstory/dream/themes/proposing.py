"""Turn groups of strands into changes to themes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from backstory.dream.step import Snapshot
from backstory.dream.themes.accounts import Account
from backstory.dream.themes.grouping import ALIKE, COMPARED, Group, blended, joined
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.known_notes import KnownNotes, strand_of
from backstory.dream.themes.likeness import Strand, likeness
from backstory.dream.themes.meaning import Meaning
from backstory.dream.themes.pages import DIGEST, write_page
from backstory.dream.themes.sittings import is_enough, is_substantial, is_worth_a_theme
from backstory.model.changes import Change, Link, dreamed_id
from backstory.model.ids import NOTE, SESSION, TURN
from backstory.model.notes import Note, slug
from backstory.model.results import Session
from backstory.model.themes import Page, ids_in
from backstory.store import history, schema
from backstory.store import themes as stored
from backstory.store.notes import free_path, list_versions, require_note

_NOTES_READ = 60
# A note that cites one of a theme's sessions needs to be this much as like it as another.
_IF_CITED = 0.6


def propose(snapshot: Snapshot) -> Iterator[Change]:
    return _Dreaming(snapshot).changes()


class _Dreaming:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.connection, self.caller = snapshot, snapshot.connection, snapshot.caller
        self.index, self.notes = CueIndex(self.connection, self.caller), KnownNotes(snapshot)
        self.meaning = meaning = Meaning(self.index, snapshot)
        self.alike = cache(partial(likeness, nearness=meaning.nearness))
        # Asked first. Otherwise each repository with a stray word in common would be sampled and embedded.
        self.at_most = cache(partial(likeness, nearness=meaning.between))
        self.themes: dict[str, Group] = {}
        self.groups: dict[Strand, Group] = {}
        self.paths: set[str] = set()
        self.dreamed = {session.key for session in snapshot.sessions}
        self.news = self.notes.changed | stored.undreamed(self.connection, self.caller, self.dreamed)

    def changes(self) -> Iterator[Change]:
        keys = self.dreamed
        fresh = self.index.strands_in(keys)
        candidates = list(self.index.pairs(fresh))
        self.meaning.load({strand.member for pair in candidates for strand in pair})
        pairs = [pair for pair in candidates if self.at_most(*pair) >= ALIKE]
        leads = {note.id: self._sessions_near(note) for note in self.notes.holding(self.notes.changed)}
        near = {key for its in leads.values() for key in its}
        self._load(keys | near | self.notes.changed | {other.member for _, other in pairs})
        edited = [self._theme(note.id) for note in self.snapshot.notes if _is_open_theme(note)]
        for strand in (*fresh, *(other for _, other in pairs)):
            self.groups.setdefault(strand, Group([strand], members={strand.member}))
        news = keys | near | self.notes.changed
        groups = [
            group
            for group in dict.fromkeys(
                [*self._borne_out(joined(self.groups, pairs, self.alike)), *self._hidden()]
            )
            if group.members & news
            or len(group.themes) > 1
            or not (group.themes or group.is_lone)
            or group in edited
            or (group.themes and group is not self.themes[group.themes[0].id])
            if not group.is_closed and (group.themes or is_worth_a_theme(self._accounts(group)))
        ]
        self._place_notes(groups, leads)
        for group in groups:
            yield from self._changes_to(group)

    def _hidden(self) -> list[Group]:
        """Themes with no strand that is theirs alone."""
        seen = set(self.groups.values())
        return [group for group in self.themes.values() if group not in seen]

    def _load(self, members: set[str]) -> None:
        for id in sorted(
            {id for ids in stored.including(self.connection, self.caller, members).values() for id in ids}
        ):
            self._theme(id)

    def _theme(self, id: str) -> Group:
        if id not in self.themes:
            note = require_note(self.connection, self.caller, id)
            members, barred = stored.members_of(self.connection, id)
            if note.author != "dream":
                members, barred = self._as_edited(note, members, barred)
            cited = {one.reference for one in note.evidence}
            strands = self.index.strands_in(_of_kind(members, SESSION))
            anchored = {strand.member for strand in strands if strand.anchor in cited}
            its = [one for one in strands if one.anchor in cited or one.member not in anchored]
            self.themes[id] = Group(its, [note], members, barred, stored.is_pinned(self.connection, id))
            self.groups |= {strand: self.themes[id] for strand in its if strand not in self.groups}
        return self.themes[id]

    def _as_edited(self, theme: Note, members: set[str], barred: set[str]) -> tuple[set[str], set[str]]:
        """To take an id off a page takes its session or note out, and to write one in adds it."""
        if theme.id not in self.notes.changed:
            return members, barred
        dreamed = [one.text for one in list_versions(self.connection, theme.id) if one.author == "dream"]
        before, now = set(ids_in("".join(dreamed[-1:]))), set(ids_in(theme.text))
        # A page that names none of them any more was rewritten, and says nothing of its members.
        gone = before - now if any(not id.startswith(TURN) for id in before & now) else set()
        gone -= stored.included_since(self.connection, theme.id, theme.time)
        written = now - before - barred
        known = history.list_sessions(self.connection, self.caller, schema.sessions.c.key.in_(written))
        added = {*(session.key for session in known), *(note.id for note in self.notes.holding(written))}
        return (members - gone) | added, barred | (members & gone)

    def _borne_out(self, groups: Iterable[Group]) -> Iterator[Group]:
        """Sessions that are too little alike for a theme go back to being alone, where one may be enough."""
        for group in groups:
            parts = dict.fromkeys(self.groups[strand] for strand in group.strands)
            is_new = len(parts) > 1 and all(part.is_lone for part in parts)
            yield from parts if is_new and not self._holds_together(group) else [group]

    def _holds_together(self, group: Group) -> bool:
        if is_enough(group, self._sessions(group), self.alike):
            return True
        is_one_branch = bool(set.intersection(*(strand.names for strand in group.strands)))
        return is_one_branch and any(map(is_substantial, self._accounts(group)))

    def _accounts(self, group: Group) -> list[Account]:
        anchors = {strand.anchor for strand in group.strands}
        return [Account.read(self.connection, session, anchors) for session in self._sessions(group)]

    def _sessions(self, group: Group) -> list[Session]:
        own = (schema.sessions.c.key.in_(group.members), schema.sessions.c.parent.is_(None))
        return history.list_sessions(self.connection, self.caller, *own)

    def _sessions_near(self, note: Note) -> set[str]:
        return self._cited(note) or {one.member for one in self.index.candidates(strand_of(note, self.index))}

    def _cited(self, note: Note) -> set[str]:
        return stored.sessions_of_turns(self.connection, [one.reference for one in note.evidence])

    def _place_notes(self, groups: list[Group], leads: dict[str, set[str]]) -> None:
        """Each note that is in no theme joins the one that it is most like."""
        by_session: dict[str, list[Group]] = defaultdict(list)
        offered: dict[str, list[Group]] = defaultdict(list)
        for group in groups:
            keys = _of_kind(group.members, SESSION)
            for key in keys:
                by_session[key].append(group)
            for note in stored.notes_near(self.connection, self.caller, keys, self.snapshot.now, _NOTES_READ):
                offered[note.id].append(group)
        for id, keys_near in leads.items():
            offered[id] += [group for key in sorted(keys_near) for group in by_session[key]]
        placed = {
            *stored.including(self.connection, self.caller, offered),
            *(id for one in groups for id in one.members),
        }
        for note in self.notes.holding(offered.keys() - placed):
            strand, cited = strand_of(note, self.index), self._cited(note)
            fits = {
                group: _fit(strand, cited, group, self.alike)
                for group in dict.fromkeys(offered[note.id])
                if note.id not in group.barred and _fit(strand, cited, group, self.at_most) >= ALIKE
            }
            if fits and fits[best := max(fits, key=fits.__getitem__)] >= ALIKE:
                best.members.add(note.id)

    def _changes_to(self, group: Group) -> Iterator[Change]:
        theme = next(iter(group.themes), None)
        had = stored.members_of(self.connection, theme.id)[0] if theme else set()
        if len(group.themes) == 1 and had == group.members and not had & (self.news | self.dreamed):
            return
        keys, anchors = _of_kind(group.members, SESSION), {strand.anchor for strand in group.strands}
        notes = self.notes.holding(_of_kind(group.members, NOTE))
        written = write_page(self.index, keys, notes, anchors, Page.read(theme.text) if theme else None)
        links = tuple(Link("includes", member) for member in sorted(group.members))
        if theme is None:
            id = dreamed_id("themes", group.strands[0].anchor)
            name = slug(written.page.name)
            name += f"-{id[2:]}" * (name in self.paths)
            self.paths.add(name)
            whose = f"{len(keys)} sessions are" if len(keys) > 1 else "This session is"
            yield Change(
                *("add", id, f"{whose} one piece of work.", written.evidence),
                kind="theme",
                text=written.page.text,
                layer="shared",
                path=free_path(self.connection, "themes", name, id),
                valid_from=written.time,
                links=links,
            )
            return
        # Words grow commoner as the store does, which is no reason to choose a page's lines again.
        is_due = (
            had != group.members or had & self.news or _digests(written.page.text) != _digests(theme.text)
        )
        text = (
            written.page.text
            if is_due and theme.author == "dream" and written.page.text != theme.text
            else None
        )
        if text or had != group.members:
            gained = len(group.members - had)
            reason = (
                f"It gains {gained} of its sessions and notes." if gained else "What it includes has changed."
            )
            yield Change(
                *("edit", theme.id, reason, written.evidence if text else (), theme.version),
                text=text,
                links=links,
            )
        for other in group.themes[1:]:
            reason = f"It is the same work as {written.page.name}."
            yield Change("supersede", other.id, reason, version=other.version, by=theme.id)


def _fit(note: Strand, cited: set[str], group: Group, alike: Callable[[Strand, Strand], float]) -> float:
    score = blended([alike(note, other) for other in group.strands[-COMPARED:]])
    return score / (_IF_CITED if cited & group.members else 1)


def _digests(page: str) -> list[str]:
    return [line for line in page.splitlines() if line.startswith(f"  - {DIGEST}:")]


def _is_open_theme(note: Note) -> bool:
    return note.kind == "theme" and note.status == "current"


def _of_kind(ids: Iterable[str], prefix: str) -> list[str]:
    return sorted(id for id in ids if id.startswith(prefix))
