"""LangGraph's checkpoints, as resumable state."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from backstory.integrations._adapter import Adapter, Location, view_of
from backstory.integrations._states import States, deleting
from backstory.integrations.langgraph.messages import messages_in
from backstory.integrations.langgraph.threads import HEADS, Head, Thread, head_name
from backstory.model.errors import ConflictError, InputError
from backstory.model.states import Message, Step, under

_THREADS_IN_MIND = 1000


@dataclass(slots=True)
class _Seen:
    """What this process last read or wrote of a thread."""

    checkpoint: str | None = None
    """The outermost graph's."""
    messages: set[str] = field(default_factory=set)
    """Those that history has. A step then sends only its new ones."""


class BackstorySaver(Adapter, BaseCheckpointSaver[str]):
    """Threads that outlive the process. Their messages also go to history.

    With a `user` both are that user's alone. Values are written and read by `serde`, by default LangGraph's.
    """

    def __init__(
        self, memory: Location = None, *, user: str | None = None, serde: SerializerProtocol | None = None
    ) -> None:
        Adapter.__init__(self, memory)
        BaseCheckpointSaver.__init__(self, serde=serde)
        self._states = States(view_of(self._memory, user), "langgraph")
        self._seen = lru_cache(_THREADS_IN_MIND)(lambda thread: _Seen())

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        """Return the checkpoint that `config` names, or its thread's latest."""
        thread, ns = self._place(config)
        head = thread.head(ns, get_checkpoint_id(config))
        found = _whole(thread, head) if head else None
        if not ns:
            seen, values = self._seen(thread.id), found.checkpoint["channel_values"] if found else {}
            seen.checkpoint = found.checkpoint["id"] if found else None
            seen.messages = {one.id for one in messages_in(values)}
        return found._replace(config=config) if found and get_checkpoint_id(config) else found

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """List checkpoints, the latest first. `filter` names values that their metadata must equal."""
        id, end = (get_checkpoint_id(one) if one else None for one in (config, before))
        found = (
            whole
            for thread, head in self._heads(config, end)
            if (not id or head.id == id) and (not end or head.id < end)
            if all(head.metadata.get(name) == value for name, value in (filter or {}).items())
            if (whole := _whole(thread, head))
        )
        yield from islice(found, limit and max(limit, 0))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Save a checkpoint, and add its new messages to history."""
        thread, ns = self._place(config)
        bare: Checkpoint = {**checkpoint, "channel_values": {}}
        head = Head(ns, get_checkpoint_id(config), bare, get_checkpoint_metadata(config, metadata))
        values = {name: value for name, value in checkpoint["channel_values"].items() if name in new_versions}
        said = messages_in(values, datetime.fromisoformat(checkpoint["ts"]))
        self._write(thread, thread.saving(head, values), said)
        if not ns:
            self._seen(thread.id).checkpoint = head.id
        return _config(thread.id, ns, head.id)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Save what a task wrote. A delta channel's messages are seen nowhere else."""
        thread, ns = self._place(config)
        steps = thread.writing(ns, config["configurable"]["checkpoint_id"], task_id, task_path, writes)
        said = (one for channel, value in writes for one in messages_in({channel: value}, datetime.now(UTC)))
        self._write(thread, steps, (one for one in said if one.is_unique))

    def delete_thread(self, thread_id: str) -> None:
        """Remove a thread's checkpoints. History keeps its messages, until the session is forgotten."""
        self._states.write(str(thread_id), [deleting(under(""))])
        self._seen(str(thread_id)).checkpoint = None

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy every checkpoint. The messages are not recorded again."""
        self._thread(source_thread_id).copy_to(self._thread(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep each namespace's latest checkpoint and what its delta channels need, or with "delete" none."""
        if strategy not in ("keep_latest", "delete"):
            raise InputError(f'There is no strategy {strategy!r}. Use "keep_latest" or "delete".')
        for thread in map(self._thread, thread_ids):
            if strategy == "delete":
                self.delete_thread(thread.id)
                continue
            heads = [*thread.heads()]
            latest = {head.ns: head for head in reversed(heads)}.values()
            needed = [one for head in latest for one, *_ in thread.ancestors(head, head.replayed)]
            kept = {head.name: head for head in (*latest, *needed)}
            self._drop(thread, [head for head in heads if head.name not in kept], [*kept.values()])

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Remove the checkpoints of these runs, unless a later run's delta channel is made from them."""
        runs, parted = set(map(str, run_ids)), []
        for thread, heads in self._every_thread():
            doomed = {head.name: head for head in heads if str(head.metadata.get("run_id")) in runs}
            kept = [head for head in heads if head.name not in doomed]
            if any(
                head.replayed and head.parent and head_name(head.ns, head.parent) in doomed for head in kept
            ):
                raise InputError(
                    f"A later run of the thread {thread.id!r} has a delta channel that needs these runs. "
                    "Nothing was deleted. Delete that run too, or use `prune`."
                )
            parted.append((thread, [*doomed.values()], kept))
        for thread, going, kept in parted:
            self._drop(thread, going, kept)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """The inherited one would load every other channel of every ancestor."""
        thread, ns = self._place(config)
        found: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
        head = thread.head(ns, get_checkpoint_id(config))
        for _, values, writes in reversed([*thread.ancestors(head, channels)] if head else []):
            for channel, value in values.items():
                found[channel]["seed"] = value
            for write in writes:
                found[write[1]]["writes"].append(write)
        return found

    def get_next_version(self, current: str | None, channel: None) -> str:
        """Two forks of a thread must not give a channel one version."""
        return f"{int(str(current or 0).partition('.')[0]) + 1:032}.{secrets.token_hex(8)}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        listed = self.list(config, filter=filter, before=before, limit=limit)
        while found := await asyncio.to_thread(lambda: next(listed, None)):
            yield found

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    def _drop(self, thread: Thread, doomed: Sequence[Head], kept: Sequence[Head]) -> None:
        if doomed:
            thread.drop(doomed, kept)
            self._seen(thread.id).checkpoint = None

    def _write(self, thread: Thread, steps: Sequence[Step], said: Iterable[Message]) -> None:
        seen = self._seen(thread.id)
        new = [message for message in said if message.id not in seen.messages]
        # A run that outlives the forgetting of its thread would write the whole conversation back.
        guard = [Step("require", head_name("", seen.checkpoint))] if seen.checkpoint else []
        try:
            self._states.write(thread.id, [*guard, *steps], new)
        except ConflictError as error:
            raise ConflictError(
                f"The thread {thread.id!r} was forgotten or deleted during this run. The step was not saved. "
                "A new run starts the thread afresh."
            ) from error
        seen.messages.update(message.id for message in new)

    def _heads(self, config: RunnableConfig | None, before: str | None) -> Iterable[tuple[Thread, Head]]:
        if config:
            thread, ns = (
                self._thread(config["configurable"]["thread_id"]),
                config["configurable"].get("checkpoint_ns"),
            )
            found = ((thread, head) for head in thread.heads(ns, before))
            if ns is not None:
                return found
        else:
            found = ((thread, head) for thread, heads in self._every_thread() for head in heads)
        return sorted(found, key=lambda pair: pair[1].id, reverse=True)

    def _every_thread(self) -> Iterator[tuple[Thread, Sequence[Head]]]:
        for id, [entries] in self._states.read_each(under(HEADS)):
            thread = self._thread(id)
            yield thread, thread.heads_in(entries)

    def _thread(self, id: object) -> Thread:
        return Thread(self._states, str(id), self.serde)

    def _place(self, config: RunnableConfig) -> tuple[Thread, str]:
        named = config["configurable"]
        return self._thread(named["thread_id"]), named.get("checkpoint_ns", "")


def _config(thread: str, ns: str, id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": id}}


def _whole(thread: Thread, head: Head) -> CheckpointTuple | None:
    if not (contents := thread.contents(head)):
        return None
    return CheckpointTuple(
        _config(thread.id, head.ns, head.id),
        {**head.checkpoint, "channel_values": contents[0]},
        head.metadata,
        _config(thread.id, head.ns, head.parent) if head.parent else None,
        contents[1],
    )
