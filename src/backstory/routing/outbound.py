"""What of a call may leave for a server. Every routed call passes here, whichever door it came by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from backstory.model.errors import InputError
from backstory.model.history import SessionSource, Turn
from backstory.model.projects import Place
from backstory.model.validation import complaint, zoned
from backstory.operations.upkeep import Pauses
from backstory.repositories.places import locate
from backstory.routing.mapping import mapped_store
from backstory.settings import Settings

T = TypeVar("T")

_EVER = datetime.min.replace(tzinfo=UTC)

# To these the project at hand is a hint for ranking, so they still answer without it.
_RANKED = ("search", "brief", "suggest", "fix", "context_for")


class UnmappedError(InputError):
    """The call makes no sense without naming a folder that the server may not learn of."""


@dataclass(frozen=True)
class Boundary:
    settings: Settings
    name: str
    folder: str | None
    """Where the caller works."""

    def admits(self, folder: object) -> bool:
        return isinstance(folder, str) and mapped_store(self.settings, folder) == self.name

    def outgoing(self, operation: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        # The client's own context files include the person's, which belong to no mapped folder.
        sent = {name: value for name, value in arguments.items() if name != "already_loaded"}
        if "folder" in sent and not self.admits(sent["folder"]):
            raise self.refusal(sent["folder"])
        if "context" in sent and not self.admits(self.folder):
            del sent["context"]
        for name in sent.keys() & {"project", "here"}:
            if sent[name] is None or isinstance(sent[name], str):
                continue
            if not self._admits_place(place := checked(Place, sent[name])):
                if name == "project" and (operation not in _RANKED or sent.get("only_project")):
                    raise self.refusal(place.folder or place.name)
                sent[name] = None
        return sent

    def refusal(self, what: object) -> UnmappedError:
        return UnmappedError(
            f"{what} is not mapped to the store {self.name!r}, so nothing of it was sent there. Name a "
            "project with --project NAME, map it with `backstory connect URL --folder`, or use "
            "`backstory share`."
        )

    def _admits_place(self, place: Place) -> bool:
        """A mapped folder inside a repository is known by that repository."""
        if self.admits(place.worktree or place.folder):
            return True
        return self.admits(self.folder) and locate(self.folder or "").folder == place.folder


def outside_pauses(
    paused: Pauses, session: SessionSource, turns: Sequence[Turn]
) -> tuple[SessionSource, list[Turn]] | None:
    """The pauses are this machine's, so the server cannot apply them. None if nothing is left."""
    heard, now = [], datetime.now(UTC)
    time = began = session.time and zoned(session.time)
    for turn in turns:
        time = zoned(turn.time) if turn.time else time
        if not (paused.cover(time) if time else paused.now):
            heard.append(paused.blanked(replace(turn, time=time), began or _EVER, now))
    if not heard and (turns or (paused.cover(time) if time else paused.now)):
        return None
    # A client makes its titles from what was said, in a pause too, and gives them with later pieces.
    was_paused = len(heard) < len(turns) or any(
        began is None or switch.time >= began for switch in paused.switches
    )
    return replace(session, title=None) if was_paused else session, heard


def checked(kind: type[T], value: Any) -> T:
    """Through the resident's socket, an argument comes as JSON."""
    try:
        result: T = _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(f"An argument is wrong, and nothing was sent. {complaint(error)}.") from None
    return result


_adapter: Any = cache(TypeAdapter)
