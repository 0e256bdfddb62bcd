"""A part of the graph of themes, notes and the things that they name, small enough to draw."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select

from backstory.model.graph import Entity
from backstory.model.notes import NoteKind
from backstory.model.shelves import Graph, Node
from backstory.model.themes import Page
from backstory.model.validation import Name, Time
from backstory.operations.context import Context, operation
from backstory.recall.entities import entities_in, naming
from backstory.store.notes import require_note, true_at
from backstory.store.projects import require_project
from backstory.store.schema import links, notes
from backstory.store.themes import IS_THEME, reaching_into
from backstory.store.visibility import visible

Conditions = Sequence[ColumnElement[bool]]

MOST_THEMES, MOST_NOTES, MOST_ENTITIES = 8, 16, 16
_MOST_LINKS = 400
_MOST_FOLLOWED = 5
_READ = 3000
_LABEL = 160
_TIES = links.c.relation.in_(["includes", "about"]) & links.c.retracted.is_(None)
# A theme's page repeats its notes, whose names are theirs, and links to their paths, which are no files.
_LISTED_NOTE = re.compile(r"^- .*\(n-[a-z2-7]{13}\)$", re.MULTILINE)


class _Item(NamedTuple):
    id: str
    kind: NoteKind
    text: str


@operation
def note_graph(
    context: Context,
    *,
    focus: Name | None = None,
    entity: Name | None = None,
    project: Name | None = None,
    as_of: Time | None = None,
) -> Graph:
    """Return the newest themes and notes that held at `as_of`, with the things that they name.

    `focus` keeps those around a note or a theme, and `entity` those that name a file, service or the like.
    """
    caller, entity = context.caller, (entity or "").strip()
    scope = [visible(notes, caller), true_at(as_of or context.clock())]
    with context.store.read() as connection:
        of_themes, of_notes = [*scope, IS_THEME, notes.c.project_id.is_(None)], [*scope, ~IS_THEME]
        if project:
            id = require_project(connection, project).id
            of_themes.append(reaching_into(id))
            of_notes.append(notes.c.project_id == id)
        centre: _Item | None = None
        if focus:
            note = require_note(connection, caller, focus)
            centre = _Item(note.id, note.kind, note.text[:_READ])
            themes, others = _around(connection, centre, of_themes, of_notes)
        elif entity:
            themes = _naming(connection, [entity], of_themes, MOST_THEMES)
            others = _naming(connection, [entity], of_notes, MOST_NOTES)
        else:
            themes = _newest(connection, of_themes, MOST_THEMES)
            others = _newest(connection, [*of_notes, _tied_to(connection, themes[:MOST_THEMES])], MOST_NOTES)
            if len(others) <= MOST_NOTES:
                loose = _newest(connection, of_notes, 2 * MOST_NOTES)
                others = list(dict.fromkeys(others + sorted(loose, key=lambda one: not _named_in(one))))
        items = themes[:MOST_THEMES] + others[:MOST_NOTES]
        ties = _ties(connection, _ids(items), among_themselves=True)
    return _graph(items, ties, centre, entity, more=len(items) < len(themes) + len(others))


def _around(
    connection: Connection, centre: _Item, of_themes: Conditions, of_notes: Conditions
) -> tuple[list[_Item], list[_Item]]:
    """Its themes and their notes, and then other themes that name the same things."""
    themes = [centre] * (centre.kind == "theme")
    themes += _newest(connection, [*of_themes, _tied_to(connection, [centre])], MOST_THEMES)
    others = [centre] * (centre.kind != "theme")
    others += _newest(connection, [*of_notes, _tied_to(connection, [centre, *themes])], MOST_NOTES)
    names = [one.name for one in sorted(_named_in(centre)) if one.kind != "symbol"][:_MOST_FOLLOWED]
    if names:
        themes += _naming(connection, names, of_themes, MOST_THEMES)
    return list(dict.fromkeys(themes)), list(dict.fromkeys(others))


def _naming(connection: Connection, names: Sequence[str], which: Conditions, most: int) -> list[_Item]:
    start = func.substr(notes.c.text, 1, _READ)
    holding = or_(*(start.icontains(name, autoescape=True) for name in names))
    found = _newest(connection, [*which, holding], 2 * most)
    return [one for one in found if any(naming(name).search(one.text) for name in names)]


def _tied_to(connection: Connection, items: Sequence[_Item]) -> ColumnElement[bool]:
    return notes.c.key.in_({key for pair in _ties(connection, _ids(items)) for key in pair})


def _named_in(item: _Item) -> set[Entity]:
    return entities_in(_LISTED_NOTE.sub("", item.text) if item.kind == "theme" else item.text)


def _ids(items: Sequence[_Item]) -> list[str]:
    return [item.id for item in items]


def _newest(connection: Connection, conditions: Conditions, most: int) -> list[_Item]:
    """One more than `most`, if there is one."""
    query = select(notes.c.key, notes.c.kind, func.substr(notes.c.text, 1, _READ)).where(*conditions)
    query = query.order_by(notes.c.valid_from.desc(), notes.c.id.desc()).limit(most + 1)
    return [_Item(*row) for row in connection.execute(query)]


def _ties(
    connection: Connection, ids: Collection[str], *, among_themselves: bool = False
) -> list[tuple[str, str]]:
    starts = links.c.note_id.in_(select(notes.c.id).where(notes.c.key.in_(ids)))
    ends = links.c.target.in_(ids)
    query = select(notes.c.key, links.c.target).join_from(links, notes)
    query = query.where(_TIES, starts & ends if among_themselves else or_(starts, ends))
    query = query.where(links.c.target.startswith("n-")).order_by(links.c.id.desc())
    return [(key, target) for key, target in connection.execute(query.limit(_MOST_LINKS))]


def _graph(
    items: Sequence[_Item], ties: Sequence[tuple[str, str]], centre: _Item | None, entity: str, *, more: bool
) -> Graph:
    nodes = [_node(item) for item in items]
    place = {item.id: at for at, item in enumerate(items)}
    edges = {(min(pair), max(pair)) for pair in ((place[one], place[other]) for one, other in ties)}
    naming_it: dict[Entity, list[int]] = defaultdict(list)
    for at, item in enumerate(items):
        for one in _named_in(item):
            naming_it[one].append(at)
    focus = place[centre.id] if centre else None
    if entity and items:
        same = sorted(one for one in naming_it if one.name.lower() == entity.lower())
        nodes.append(Node(entity, "entity", same[0].kind if same else "symbol", entity))
        focus = len(items)
        edges |= {(at, focus) for at in range(len(items))}
        naming_it = {one: its for one, its in naming_it.items() if one not in same}
    # What joins several comes first. Of the rest, each theme and note gets its turn.
    turn: dict[Entity, int] = {}
    had: dict[int, int] = defaultdict(int)
    for one in sorted(naming_it, key=lambda one: (one.kind == "symbol", one)):
        turn[one] = had[naming_it[one][0]]
        had[naming_it[one][0]] += 1
    ranked = sorted(
        naming_it,
        key=lambda one: (focus not in naming_it[one], -len(naming_it[one]), turn[one], naming_it[one], one),
    )
    room = MOST_ENTITIES - (len(nodes) - len(items))
    for one in ranked[:room]:
        edges |= {(at, len(nodes)) for at in naming_it[one]}
        nodes.append(Node(one.name, "entity", one.kind, one.name))
    return Graph(tuple(nodes), tuple(sorted(edges)), focus, more or len(ranked) > room)


def _node(item: _Item) -> Node:
    if item.kind == "theme":
        return Node(item.id, "theme", item.kind, Page.read(item.text).name[:_LABEL])
    return Node(item.id, "note", item.kind, " ".join(item.text.replace("`", "").split())[:_LABEL])
