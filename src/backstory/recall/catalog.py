"""What ranking must know of every passage, as arrays in memory. It is only a cache of the store.

Arrays are indexed by row id, and row 0 stands for "none". A turn or a note, an *item*, goes by the id of its
first passage, and its passages follow without a gap.
"""

from collections import defaultdict
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from backstory.model.history import Form
from backstory.recall.terms import folded, tokens
from backstory.store import changes

Ids = NDArray[np.integer[Any]]

FORMS: dict[str | None, int] = {form: code for code, form in enumerate((None, *get_args(Form)))}
ACTIONS = frozenset({"command", "tool"})
ROLES = frozenset({"user", "human", "assistant", "agent", "subagent", "ai", "model", "bot", "system", "tool"})


def with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Grow by a share, so that adding a row costs the same on average at any size."""
    if rows <= len(array):
        return array
    grown = np.zeros((rows + rows // 8 + 64, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


class Columns:
    """Named arrays that grow together."""

    def __init__(self, **types: type[np.generic]) -> None:
        self._arrays = {name: np.zeros(1, kind) for name, kind in types.items()}
        self.rows = 1

    def __getattr__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self.rows]

    def reach(self, id: int) -> None:
        self.rows = max(self.rows, id + 1)
        self._arrays = {name: with_room(array, self.rows) for name, array in self._arrays.items()}


class Catalog:
    def __init__(self) -> None:
        self.passages = Columns(
            alive=np.bool_,
            item=np.int32,
            characters=np.int32,
            length=np.int32,
            traits=np.uint8,
            turn=np.int32,
            note=np.int32,
            session=np.int32,
            time=np.int64,
            form=np.uint8,
            speaker=np.int32,
            branch=np.int32,
            # These are set for items only.
            size=np.int32,
            item_length=np.int32,
            previous=np.int32,
            next=np.int32,
            position=np.int32,
            # An exchange is a prompt and the replies up to the next one. It goes by its first item.
            exchange=np.int32,
            last_reply=np.int32,
        )
        self.sessions = Columns(project=np.int32, length=np.int64)
        self.notes = Columns(
            project=np.int32, dreamed=np.bool_, standing=np.float32, time=np.int64, expires=np.int64
        )
        self.speakers: dict[str | None, int] = {None: 0}
        self.branches: dict[str | None, int] = {None: 0}
        self.names: dict[str, set[int]] = defaultdict(set)
        """The speakers whom each word names."""
        self.count = self.items = self.session_count = self.total_length = 0
        self._last_in_thread: dict[tuple[int, str | None, bool], int] = {}

    @property
    def last_id(self) -> int:
        return self.passages.rows - 1

    def holding(self, passages: list[int]) -> Ids:
        ids = np.array([id for id in passages if id <= self.last_id], np.int64)
        return np.compress(self.passages.alive[ids], ids)

    def catch_up(self, connection: Connection, revision: int, removed: Ids) -> None:
        """Read what changed after `revision`. Only notes' passages can be `removed`."""
        for id, project in changes.changed_sessions(connection, revision):
            if id >= self.sessions.rows:
                self.sessions.reach(id)
            self.sessions.project[id] = project
        notes = self.notes
        for id, project, dreamed, *values in changes.changed_notes(connection, revision):
            if id >= notes.rows:
                notes.reach(id)
            notes.project[id], notes.dreamed[id] = project, dreamed
            notes.standing[id], notes.time[id], notes.expires[id] = values
        self._tally(removed, -1)
        for rows in changes.new_passages(connection, self.last_id):
            self._add(rows)
        self.session_count = int(np.count_nonzero(self.sessions.length[1:]))

    def _add(self, rows: changes.Rows) -> None:
        *numbers, forms, speakers, branches, threads = zip(*rows, strict=True)
        ids, start, stop, length, traits, turn, note, session, time = (np.array(column) for column in numbers)
        passages, before = self.passages, self.last_id
        passages.reach(int(ids[-1]))
        passages.characters[ids], passages.length[ids], passages.traits[ids] = stop - start, length, traits
        passages.turn[ids], passages.note[ids], passages.session[ids] = turn, note, session
        passages.time[ids] = time
        passages.form[ids] = [FORMS[form] for form in forms]
        passages.speaker[ids] = [self.speakers.get(name) or self._new_speaker(name) for name in speakers]
        passages.branch[ids] = [self.branches.setdefault(name, len(self.branches)) for name in branches]

        goes_on = (
            (passages.turn[ids - 1] == turn) & (passages.note[ids - 1] == note) & passages.alive[ids - 1]
        )
        goes_on[1:] = (turn[1:] == turn[:-1]) & (note[1:] == note[:-1])
        items = np.maximum.accumulate(np.where(goes_on, passages.item[before], ids))
        passages.item[ids] = items
        np.add.at(passages.size, items, 1)
        np.add.at(passages.item_length, items, length)
        self._tally(ids, 1)

        previous, following, position = passages.previous, passages.next, passages.position
        exchange, last_reply = passages.exchange, passages.last_reply
        for row in np.flatnonzero(~goes_on & (session > 0)).tolist():
            # What is said follows what was said, however many commands ran between.
            thread = (rows[row][7], threads[row], forms[row] in ACTIONS)
            item, last = rows[row][0], self._last_in_thread.get(thread, 0)
            previous[item], following[last], self._last_in_thread[thread] = last, item, item
            position[item] = position[last] + 1
            exchange[item] = exchange[last] if last and forms[row] in ("reply", "compaction") else item
            if forms[row] == "reply":
                last_reply[exchange[item]] = item
        following[0] = 0

    def _tally(self, ids: Ids, sign: int) -> None:
        passages = self.passages
        passages.alive[ids] = sign > 0
        self.count += sign * len(ids)
        self.items += sign * int(np.count_nonzero(passages.item[ids] == ids))
        self.total_length += sign * int(passages.length[ids].sum())
        np.add.at(self.sessions.length, passages.session[ids], sign * passages.length[ids])

    def _new_speaker(self, name: str | None) -> int:
        code = self.speakers.setdefault(name, len(self.speakers))
        words = [folded(word) for word in tokens(name or "")]
        if words and words[0].partition("_")[0] not in ROLES:
            for word in words:
                self.names[word].add(code)
        return code

    def times(self, ids: Ids) -> NDArray[np.int64]:
        """In microseconds since 1970."""
        times: NDArray[np.int64] = self.passages.time[ids] + self.notes.time[self.passages.note[ids]]
        return times

    def projects(self, ids: Ids) -> Ids:
        notes, sessions = self.passages.note[ids], self.passages.session[ids]
        projects: Ids = np.where(notes, self.notes.project[notes], self.sessions.project[sessions])
        return projects

    def around(self, items: Ids) -> Ids:
        """Return five rows: from the second turn before each item to the second after. 0 where none is."""
        before, after = self.passages.previous, self.passages.next
        rows: list[Ids] = [before[before[items]], before[items], items, after[items], after[after[items]]]
        return np.stack(rows)

    def passages_of(self, items: Ids) -> tuple[Ids, Ids]:
        """Return the passages of these items, and where in that list each item begins."""
        sizes = self.passages.size[items]
        begins = np.cumsum(sizes) - sizes
        return np.repeat(items - begins, sizes) + np.arange(sizes.sum()), begins
