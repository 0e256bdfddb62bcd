"""ADK's long-term memory: a user's history and notes."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from google.adk.events import Event
from google.adk.events._rewind_events import get_active_events
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import Session
from google.genai.types import Content, Part

from backstory.integrations._adapter import Adapter, Location, view_of
from backstory.integrations._states import States
from backstory.integrations.adk.events import CLIENT, messages_of, text_of
from backstory.memory import Memory
from backstory.model.errors import InputError, NotFoundError
from backstory.model.notes import Evidence
from backstory.model.plain import plain_time
from backstory.model.results import Hit

_AT_ONCE = 1000


class BackstoryMemoryService(Adapter, BaseMemoryService):
    """Each user of each app has a memory of their own.

    The user whose id is `me` is you, and has your own memory. `shared` lets the others also read what the
    store shares.
    """

    def __init__(self, memory: Location = None, *, me: str | None = None, shared: bool = False) -> None:
        super().__init__(memory)
        self._me, self._shared = me, shared

    async def add_session_to_memory(self, session: Session) -> None:
        """Add the session's messages to history. Those that are there, or were forgotten, are skipped."""
        await self.add_events_to_memory(
            app_name=session.app_name, user_id=session.user_id, events=session.events, session_id=session.id
        )

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Add the events' messages to history."""
        _refuse(custom_metadata=custom_metadata)
        states = States(self._view(app_name, user_id), CLIENT)
        messages = messages_of(get_active_events(list(events)))
        for start in range(0, len(messages), _AT_ONCE):
            await asyncio.to_thread(states.write, session_id or "unnamed", (), messages[start:][:_AT_ONCE])

    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Save each entry's text as a note."""
        _refuse(custom_metadata=custom_metadata)
        for entry in memories:
            _refuse(custom_metadata=entry.custom_metadata, id=entry.id)
            if not (entry.content.parts and all(part.text for part in entry.content.parts)):
                raise InputError("A memory must be text and nothing else. Nothing was saved.")
        times = [plain_time(entry.timestamp) for entry in memories]
        for entry, time in zip(memories, times, strict=True):
            await asyncio.to_thread(
                self._view(app_name, user_id).remember,
                text_of(entry.content),
                valid_from=time,
                evidence=[Evidence("source", entry.author)] if entry.author else [],
                author="agent",
            )

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        """Return the ten best turns and notes, by words and by meaning."""
        hits = await asyncio.to_thread(self._view(app_name, user_id).search, query)
        return SearchMemoryResponse(memories=list(map(_entry, hits)))

    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        """Forget what a search returned. A turn takes its session's resumable state with it."""
        if memory_id:
            with suppress(NotFoundError):
                await asyncio.to_thread(self._view(app_name, user_id).forget, memory_id)

    def _view(self, app: str, user: str) -> Memory:
        return view_of(self._memory, user, app=app, me=self._me, shared=self._shared)


def _refuse(**unsupported: object) -> None:
    for name, value in unsupported.items():
        if value:
            raise InputError(
                f"Backstory's memory service takes no `{name}`. Nothing was saved. Leave it out."
            )


def _entry(hit: Hit) -> MemoryEntry:
    content = Content(role="user" if hit.speaker == "user" else "model", parts=[Part(text=hit.text)])
    return MemoryEntry(id=hit.id, content=content, author=hit.speaker, timestamp=hit.time.isoformat())
