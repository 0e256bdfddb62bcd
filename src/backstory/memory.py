"""The Python API: a line for each operation."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

from backstory.home import data_folder
from backstory.model.errors import InputError
from backstory.model.notes import Layer, Note, NoteKind
from backstory.model.origins import Why
from backstory.model.results import Brief, Detail, Forgotten, Hit, Recorded, Session
from backstory.model.scopes import Caller
from backstory.transport import Transport


class Memory:
    """One store, as one caller sees it. Get it from `Memory.open()`. Threads may share it.

    A `project` is a name, a remote such as `github.com/owner/repository`, or a session's folder.
    """

    def __init__(self, transport: Transport) -> None:
        self._call, self._close = transport.call, transport.close

    @classmethod
    def open(cls, location: str | os.PathLike[str] | None = None, *, agent: str | None = None) -> Self:
        """Open the store in a folder, by default the coding clients' own. `agent` names a role."""
        from backstory.transport.in_process import InProcess  # NumPy and SQLAlchemy take half a second

        if isinstance(location, str) and "://" in location:
            raise InputError("This version keeps a store in a local folder only. Give a folder, not a URL.")
        return cls(InProcess.open(Path(location or data_folder()).expanduser(), Caller(agent=agent)))

    def record(self, turns: Iterable[Mapping[str, object]], *, project: str | None = None) -> Recorded:
        """Add mappings with `text`, and optionally `id`, `session`, `time` and `speaker`, to history."""
        return self._call("record", Recorded, turns=turns, project=project)

    def remember(
        self,
        text: str,
        *,
        kind: NoteKind = "fact",
        project: str | None = None,
        layer: Layer | None = None,
        supersedes: str | None = None,
    ) -> Note:
        """Save a note: the project's if one is named, else shared. It replaces what it supersedes."""
        return self._call(
            "remember", Note, text=text, kind=kind, project=project, layer=layer, supersedes=supersedes
        )

    def search(
        self,
        query: str,
        *,
        project: str | None = None,
        limit: int = 10,
        now: datetime | str | None = None,
        only_project: bool = False,
        client: str | None = None,
        kind: str | None = None,
        file: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        explain: bool = False,
    ) -> list[Hit]:
        """Return the best hits, the `project`'s first. `now` dates the question, as for "yesterday"."""
        return self._call(
            "search",
            list[Hit],
            query=query,
            project=project,
            limit=limit,
            now=now,
            only_project=only_project,
            client=client,
            kind=kind,
            file=file,
            since=since,
            until=until,
            explain=explain,
        )

    def brief(self, project: str | None = None, *, tokens: int | None = None) -> str:
        """Return what a new session in the project would be told; "" if there is nothing to say."""
        return self._call("brief", Brief, project=project, tokens=tokens).text

    def show(self, id: str, *, offset: int = 0, limit: int | None = None) -> Detail:
        """Return a note, a turn among its neighbours, or a session with its turns."""
        return self._call("show", Detail, id=id, offset=offset, limit=limit)

    def notes(
        self,
        *,
        kind: NoteKind | None = None,
        project: str | None = None,
        retired: bool = False,
        limit: int | None = None,
    ) -> list[Note]:
        """List notes, the newest first. `retired` adds the superseded and the archived."""
        return self._call("notes", list[Note], kind=kind, project=project, retired=retired, limit=limit)

    def sessions(
        self, *, project: str | None = None, client: str | None = None, limit: int | None = None
    ) -> list[Session]:
        """List sessions, the latest first."""
        return self._call("sessions", list[Session], project=project, client=client, limit=limit)

    def why(self, file: str | os.PathLike[str], *, project: str | None = None, limit: int = 20) -> Why:
        """Return the sessions, commits and notes behind a file, given by its path or its name."""
        return self._call("why", Why, file=os.fspath(file), project=project, limit=limit)

    def forget(self, id: str) -> Forgotten:
        """Erase a note, a turn or a session for good."""
        return self._call("forget", Forgotten, id=id)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
