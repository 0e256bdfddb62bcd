"""How a thread's checkpoints lie in its resumable state.

As in LangGraph's own savers, a channel's value is kept once for each of its versions, apart from the
checkpoints that name it. Only the saver's serialiser ever reads a value.
"""

import io
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, Checkpoint, CheckpointMetadata, PendingWrite
from langgraph.checkpoint.serde.base import SerializerProtocol

from backstory.integrations._states import Entries, States, deleting, step
from backstory.model.ids import derived_id
from backstory.model.states import Span, Step, exactly, under

HEADS, _VALUES, _WRITES = "checkpoint/", "value/", "write/"
_PAGE = 100
_BYTES_AT_ONCE = 4 * 2**20


def head_name(ns: str, id: str = "") -> str:
    return f"{derived_id(HEADS, ns)}/{id}"


def _value_name(ns: str, channel: str, version: object) -> str:
    return derived_id(_VALUES, ns, channel, json.dumps(version))


def _writes_prefix(ns: str, id: str) -> str:
    return f"{derived_id(_WRITES, ns, id)}/"


@dataclass(frozen=True, slots=True)
class Head:
    """A checkpoint without its channels' values."""

    ns: str
    parent: str | None
    checkpoint: Checkpoint
    metadata: CheckpointMetadata

    @property
    def id(self) -> str:
        return self.checkpoint["id"]

    @property
    def name(self) -> str:
        return head_name(self.ns, self.id)

    @property
    def replayed(self) -> Collection[str]:
        """The delta channels whose values are made again from its ancestors' writes."""
        return self.metadata.get("counters_since_delta_snapshot") or ()

    def value_names(self, channels: Collection[str] | None = None) -> dict[str, str]:
        versions = self.checkpoint["channel_versions"].items()
        return {
            one: _value_name(self.ns, one, its)
            for one, its in versions
            if channels is None or one in channels
        }


@dataclass(frozen=True, slots=True)
class Thread:
    states: States
    id: str
    serde: SerializerProtocol

    def heads_in(self, entries: Entries) -> list[Head]:
        """The latest first."""
        return [Head(*labels, *values) for labels, values in map(self._unpacked, reversed(entries.values()))]

    def head(self, ns: str, id: str | None) -> Head | None:
        """Without an `id`, the latest."""
        [entries] = self.states.read(self.id, exactly(head_name(ns, id)) if id else under(head_name(ns), 1))
        return next(iter(self.heads_in(entries)), None)

    def heads(self, ns: str | None = None, before: str | None = None) -> Iterator[Head]:
        """Of one namespace or of each, the latest first. They are read as they are needed."""
        span = under(HEADS if ns is None else head_name(ns), _PAGE)
        if ns is not None and before:
            span = replace(span, end=head_name(ns, before))
        for entries in self._pages(span):
            yield from self.heads_in(entries)

    def contents(
        self, head: Head, channels: Collection[str] | None = None
    ) -> tuple[dict[str, Any], list[PendingWrite]] | None:
        """Return its values and its writes, or None if it has been deleted since it was read."""
        names = head.value_names(channels)
        spans = (exactly(head.name), under(_writes_prefix(head.ns, head.id)), *map(exactly, names.values()))
        is_there, writes, *stored = self.states.read(self.id, *spans)
        if not is_there:
            return None
        values = {
            channel: self._unpacked(entries[name])[1][0]
            for (channel, name), entries in zip(names.items(), stored, strict=True)
            if entries
        }
        ordered = sorted(map(self._unpacked, writes.values()), key=lambda write: write[0])
        return values, [(task, channel, value) for (_, task, _, channel), [value] in ordered]

    def ancestors(
        self, head: Head, channels: Collection[str]
    ) -> Iterator[tuple[Head, dict[str, Any], list[PendingWrite]]]:
        """Go back until each channel has a value, and give each ancestor's part in those without one."""
        left, parent = set(channels), head.parent
        earlier = self.heads(head.ns, before=head.id)
        while left and parent:
            # Ids grow with time, unless a clock was set back.
            found = next((one for one in earlier if one.id == parent), None) or self.head(head.ns, parent)
            if not (found and (contents := self.contents(found, left))):
                return
            yield found, contents[0], [write for write in contents[1] if write[1] in left]
            left, parent = left - contents[0].keys(), found.parent

    def saving(self, head: Head, values: dict[str, Any]) -> list[Step]:
        """`values` are those of the channels that have a new version."""
        steps = [
            step("put", name, self._packed([], values[one])) for one, name in head.value_names(values).items()
        ]
        return [
            *steps,
            step("put", head.name, self._packed([head.ns, head.parent], head.checkpoint, head.metadata)),
        ]

    def writing(
        self, ns: str, id: str, task: str, path: str, writes: Iterable[tuple[str, Any]]
    ) -> list[Step]:
        """An error or an interrupt replaces the task's last one. Any other write stands as first saved."""
        steps = []
        for place, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, place)
            name = derived_id(_writes_prefix(ns, id), task, str(index))
            steps.append(
                step("put" if index < 0 else "add", name, self._packed([path, task, index, channel], value))
            )
        return steps

    def drop(self, doomed: Collection[Head], kept: Iterable[Head]) -> None:
        """The values go last, so that no checkpoint is left without its own if this is cut off."""
        values = {name for head in doomed for name in head.value_names().values()}
        values -= {name for head in kept for name in head.value_names().values()}
        spans = [
            span for head in doomed for span in (exactly(head.name), under(_writes_prefix(head.ns, head.id)))
        ]
        self._write_in_parts(map(deleting, [*spans, *map(exactly, values)]))

    def copy_to(self, other: "Thread") -> None:
        """The checkpoints go last, for the same reason, and are read first, since the thread may go on."""
        heads = list(self._pages(under(HEADS, _PAGE)))
        pages = chain(self._pages(under(_VALUES, _PAGE)), self._pages(under(_WRITES, _PAGE)), heads)
        other._write_in_parts(step("put", *entry) for page in pages for entry in page.items())

    def _pages(self, span: Span) -> Iterator[Entries]:
        while entries := self.states.read(self.id, span)[0]:
            yield entries
            if len(entries) < _PAGE:
                return
            span = replace(span, end=next(iter(entries)))

    def _write_in_parts(self, steps: Iterable[Step]) -> None:
        part: list[Step] = []
        size = 0
        for one in steps:
            if part and (len(part) == 10 * _PAGE or size + len(one.value or "") > _BYTES_AT_ONCE):
                self.states.write(self.id, part)
                part, size = [], 0
            part.append(one)
            size += len(one.value or "")
        if part:
            self.states.write(self.id, part)

    def _packed(self, labels: list[Any], *values: Any) -> bytes:
        """A line of JSON with the labels and each value's type and length, and then the values."""
        typed = list(map(self.serde.dumps_typed, values))
        line = json.dumps([labels, [(kind, len(data)) for kind, data in typed]])
        return b"".join([line.encode(), b"\n", *(data for _, data in typed)])

    def _unpacked(self, packed: bytes) -> tuple[list[Any], list[Any]]:
        stream = io.BytesIO(packed)
        labels, parts = json.loads(stream.readline())
        return labels, [self.serde.loads_typed((kind, stream.read(size))) for kind, size in parts]
