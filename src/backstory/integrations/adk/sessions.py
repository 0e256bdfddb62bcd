"""ADK's sessions, as resumable state.

A session has a head, an entry for each event and one for each key of its state, so that a step writes only
what it changed. A user's state and an app's lie in sessions of their own, which hold no events.
"""

import asyncio
import json
import struct
from contextlib import suppress
from copy import deepcopy
from typing import Any

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.platform import time as platform_time
from google.adk.platform import uuid as platform_uuid
from google.adk.sessions import Session, State
from google.adk.sessions._session_util import extract_json_safe_state_delta
from google.adk.sessions.base_session_service import (
    BaseSessionService,
    GetSessionConfig,
    ListSessionsResponse,
)

from backstory.integrations._adapter import Adapter, Location, view_of
from backstory.integrations._states import Entries, States, deleting, step
from backstory.integrations.adk.events import CLIENT, messages_of
from backstory.memory import Memory
from backstory.model.errors import ConflictError
from backstory.model.ids import derived_id
from backstory.model.states import Span, Step, exactly, under

_OF_USER, _OF_APP = "user:state", "app:state"


class _Names:
    """Of one app's entries. The user who is the person has every app's in one place."""

    def __init__(self, app: str) -> None:
        own = derived_id("", app)
        self.session = f"{own}/session/"
        self.head, self.state, self.events = (self.session + part for part in ("head", "state/", "event/"))
        self.of_user, self.of_app = f"{own}/user/", f"{own}/app/"

    def events_at(self, timestamp: float) -> str:
        """The bytes of a float that is not negative sort as it does."""
        return f"{self.events}{struct.pack('>d', max(0.0, timestamp)).hex()}/"


class BackstorySessionService(Adapter, BaseSessionService):
    """Sessions that outlive the process. Their messages also go to their user's history.

    The user whose id is `me` is you. Give the memory service the same.
    """

    def __init__(self, memory: Location = None, *, me: str | None = None) -> None:
        super().__init__(memory)
        self._me = me

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        """Make a session. If its id is taken, this raises `AlreadyExistsError`."""
        id = (session_id or "").strip() or platform_uuid.new_uuid()
        session = Session(
            app_name=app_name, user_id=user_id, id=id, last_update_time=platform_time.get_time()
        )
        return await asyncio.to_thread(self._create, session, state or {})

    async def get_session(
        self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session | None:
        """Return the session with its events, or None."""
        return await asyncio.to_thread(
            self._get, app_name, user_id, session_id.strip(), config or GetSessionConfig()
        )

    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        """List sessions without their events, the least recently changed first."""
        return ListSessionsResponse(sessions=await asyncio.to_thread(self._list, app_name, user_id))

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        """Remove the session's events and state. History keeps its messages, until it is forgotten."""
        if id := session_id.strip():
            steps = [deleting(under(_Names(app_name).session))]
            await asyncio.to_thread(self._states(app_name, user_id).write, id, steps)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        """Return the keys that begin with `user:`, without that prefix."""
        return await asyncio.to_thread(self._user_state, app_name, user_id)

    async def append_event(self, session: Session, event: Event) -> Event:
        """Save an event. If another has changed the session since, this raises `StaleSessionError`."""
        return (await self.append_events(session, [event]))[0]

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        """Save all of the events or none."""
        if whole := [event for event in events if not event.partial]:
            await asyncio.to_thread(self._append, session, whole)
            session.last_update_time = whole[-1].timestamp
        return [await BaseSessionService.append_event(self, session, event) for event in events]

    def _create(self, session: Session, state: dict[str, Any]) -> Session:
        names, deltas = _Names(session.app_name), extract_json_safe_state_delta(state)
        states = self._states(session.app_name, session.user_id)
        steps = [Step("forbid", names.head), _head(session, session.last_update_time)]
        try:
            states.write(session.id, [*steps, *_setting(names.state, deltas["session"])])
        except ConflictError:
            raise AlreadyExistsError(f"Session with id {session.id} already exists.") from None
        self._set_wider(session, deltas)
        wider = self._app_state(session.app_name), self._user_state(session.app_name, session.user_id)
        session.state = _merged(deltas["session"], *wider)
        return session

    def _get(self, app: str, user: str, id: str, config: GetSessionConfig) -> Session | None:
        if not id:
            return None
        names = _Names(app)
        recent = Span(
            names.events_at(config.after_timestamp or 0), under(names.events).end, config.num_recent_events
        )
        head, state, events = self._states(app, user).read(
            id, exactly(names.head), under(names.state), recent
        )
        if not head:
            return None
        return Session(
            **json.loads(head[names.head]),
            state=_merged(_values(state), self._app_state(app), self._user_state(app, user)),
            events=[Event.model_validate_json(event) for event in events.values()],
        )

    def _list(self, app: str, user: str | None) -> list[Session]:
        names = _Names(app)
        states = self._of_app if user is None else self._states(app, user)
        found = states.read_each(exactly(names.head), under(names.state), of_users=user is None)
        sessions = [
            Session(**json.loads(head[names.head]), state=_values(state))
            for _, (head, state) in found
            if head
        ]
        of_app = self._app_state(app)
        of_users = {id: self._user_state(app, id) for id in {session.user_id for session in sessions}}
        for session in sessions:
            session.state = _merged(session.state, of_app, of_users[session.user_id])
        return sorted(sessions, key=lambda session: (session.last_update_time, session.user_id, session.id))

    def _append(self, session: Session, events: list[Event]) -> None:
        names, states = _Names(session.app_name), self._states(session.app_name, session.user_id)
        changed = {key: value for event in events for key, value in event.actions.state_delta.items()}
        deltas = extract_json_safe_state_delta(changed)
        steps = [_head(session, events[-1].timestamp), *_setting(names.state, deltas["session"])]
        steps += [step("append", names.events_at(event.timestamp), _lasting(event)) for event in events]
        while head := states.read(session.id, exactly(names.head))[0].get(names.head):
            if json.loads(head)["last_update_time"] > session.last_update_time:
                raise StaleSessionError(
                    f"The session {session.id} has changed since it was read. Get it again."
                )
            # First, since a run that is killed in between will set these again, but not after its event.
            self._set_wider(session, deltas)
            with suppress(ConflictError):
                return states.write(
                    session.id, [step("require", names.head, head), *steps], messages_of(events)
                )
        raise SessionNotFoundError(f"Session {session.id} not found.")

    def _set_wider(self, session: Session, deltas: dict[str, dict[str, Any]]) -> None:
        names = _Names(session.app_name)
        if deltas["user"]:
            self._states(session.app_name, session.user_id).write(
                _OF_USER, _setting(names.of_user, deltas["user"])
            )
        if deltas["app"]:
            self._of_app.write(_OF_APP, _setting(names.of_app, deltas["app"]))

    def _user_state(self, app: str, user: str) -> dict[str, Any]:
        return _values(*self._states(app, user).read(_OF_USER, under(_Names(app).of_user)))

    def _app_state(self, app: str) -> dict[str, Any]:
        return _values(*self._of_app.read(_OF_APP, under(_Names(app).of_app)))

    def _states(self, app: str, user: str) -> States:
        return States(view_of(self._memory, user, app=app, me=self._me), CLIENT)

    @property
    def _of_app(self) -> States:
        return States(Memory(self._memory._as_role(self._memory._role, private=True)), CLIENT)


def _head(session: Session, time: float) -> Step:
    head = {
        "app_name": session.app_name,
        "user_id": session.user_id,
        "id": session.id,
        "last_update_time": time,
    }
    return step("put", _Names(session.app_name).head, json.dumps(head).encode())


def _setting(prefix: str, delta: dict[str, Any]) -> list[Step]:
    return [
        step("put", derived_id(prefix, key), json.dumps({key: value}).encode())
        for key, value in delta.items()
    ]


def _values(entries: Entries) -> dict[str, Any]:
    return {key: value for entry in entries.values() for key, value in json.loads(entry).items()}


def _merged(own: dict[str, Any], of_app: dict[str, Any], of_user: dict[str, Any]) -> dict[str, Any]:
    wider = {State.APP_PREFIX: of_app, State.USER_PREFIX: of_user}
    return own | {
        prefix + key: deepcopy(value) for prefix, its in wider.items() for key, value in its.items()
    }


def _lasting(event: Event) -> bytes:
    delta = {
        key: value
        for key, value in event.actions.state_delta.items()
        if not key.startswith(State.TEMP_PREFIX)
    }
    actions = event.actions.model_copy(update={"state_delta": delta})
    return event.model_copy(update={"actions": actions}).model_dump_json(exclude_none=True).encode()
