"""One caller's calls to a store on a server, and the part of them that this machine answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from backstory.model.errors import InputError, StoreError
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from backstory.model.scopes import Caller
from backstory.operations import perform
from backstory.operations.upkeep import Pauses, pauses
from backstory.routing.outbound import Boundary, checked, outside_pauses
from backstory.routing.stores import Stores
from backstory.settings import FILE_NAME

# Nobody waits for these, and what fails is made good later.
_UNASKED = ("mark_injected", "surveys", "capture_baseline", "capture_code", "capture_absence")
# Writes that a read-only policy lets pass, and a read-only store does not.
_ALWAYS_ALLOWED = ("capture", "record", "save_exchange", "mute", "forget")
# What these answer in a pause. It is this machine's, so the server would not know to.
_IN_A_PAUSE = {"save_exchange": Recorded(), "capture_baseline": None}


class Sending:
    def __init__(self, stores: Stores, name: str, caller: Caller, until: float | None) -> None:
        self._stores, self._name, self._until = stores, name, until
        is_read_only = stores.settings.store(name).read_only
        self._caller = replace(caller, policy="read-only") if is_read_only else caller
        self._remote, self._boundary = stores.remote(name), Boundary(stores.settings, name, caller.folder)

    def call(self, operation: str, arguments: Mapping[str, Any]) -> Any:
        if operation == "own_folder":
            return str(self._stores.folder_of(self._name))
        if operation == "model_ready":  # the server has its own, and this machine need fetch none
            return True
        if operation == "back_up":
            raise InputError(
                f"The store {self._name!r} is on the server {self._remote.url}. Back it up there, "
                "or take a copy with `backstory export FILE`."
            )
        if self._stores.settings.store(self._name).read_only and operation.startswith(_ALWAYS_ALLOWED):
            raise StoreError(
                f"The store {self._name!r} is read-only. Nothing was changed. If its key may write, "
                f"take `read_only` out of {self._stores.folder / FILE_NAME}."
            )
        if operation in _IN_A_PAUSE and self._pauses().now:
            return _IN_A_PAUSE[operation]
        sent = self._boundary.outgoing(operation, arguments)
        if self._until is not None:
            result = self._remote.call_until(self._until, self._caller, operation, sent)
        elif operation in _UNASKED:
            result = self._remote.call_unasked(self._caller, operation, sent)
        else:
            result = self._remote.call(self._caller, operation, sent)
        if operation == "surveys":  # the others are another machine's, and must not be reported as gone
            return [one for one in result if self._boundary.admits(one.folder)]
        if operation == "status":  # capture is this machine's, and the server has none of its bookmarks
            own = self._in_ledger("status", {})
            return replace(
                result,
                store=self._remote.url,
                paused=own.paused,
                last_capture=own.last_capture,
                skipped=own.skipped,
            )
        return result

    def capture(self, arguments: Mapping[str, Any], *, is_placed: bool) -> Recorded:
        """The bookmark moves only once the server has the turns, and it takes each turn only once."""
        recorded = Recorded()
        if arguments.get("session"):
            session = checked(SessionSource, arguments["session"])
            if not is_placed:
                raise self._boundary.refusal(session.folder or "That folder")
            turns = checked(list[Turn], arguments.get("turns"))
            if heard := outside_pauses(self._pauses(), session, turns):
                project = arguments.get("project")
                # First, so that the session's hooks keep to this store even while it is down.
                self._in_ledger(
                    "capture", {"session": replace(session, title=None), "turns": [], "project": project}
                )
                sent = {"session": heard[0], "turns": heard[1], "project": project}
                recorded = self._remote.call_unasked(self._caller, "capture", sent)
            recorded = Recorded(recorded.added, len(turns) - recorded.added)
        if progress := arguments.get("progress"):
            self._in_ledger("capture", {"session": None, "turns": [], "progress": progress})
        return recorded

    def _pauses(self) -> Pauses:
        with self._stores.private.read() as connection:
            return pauses(connection, self._caller)

    def _in_ledger(self, operation: str, arguments: Mapping[str, Any]) -> Any:
        return perform(operation, self._stores.ledger(self._name, Caller()), arguments)
