"""The transport behind every door. It takes each call to the right store, under the project's spec."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from backstory.model.errors import BackstoryError, NotFoundError, StoreError
from backstory.model.progress import Progress
from backstory.model.results import Brief, Detail, Recorded
from backstory.model.scopes import Caller
from backstory.operations import perform
from backstory.repositories.places import locate
from backstory.routing import attached
from backstory.routing.ignoring import is_ignored
from backstory.routing.mapping import mapped_store, store_for
from backstory.routing.outbound import UnmappedError
from backstory.routing.sending import Sending
from backstory.routing.spec import ProjectSpec, spec_at
from backstory.routing.stores import Stores
from backstory.settings import PRIVATE, ModelUse

T = TypeVar("T")
Arguments = Mapping[str, Any]

_HITS = 10


class Router:
    def __init__(
        self, stores: Stores, caller: Caller, until: float | None = None, *, asked: bool = True
    ) -> None:
        self.stores, self.caller, self.settings = stores, caller, stores.settings
        self._until, self._asked = until, asked

    @classmethod
    def open(cls, folder: Path, caller: Caller, *, models: ModelUse = "fetch", patience: float = 30) -> Self:
        return cls(Stores(folder, models=models, patience=patience), caller)

    def acting_for(self, caller: Caller) -> Self:
        return type(self)(self.stores, caller, self._until, asked=self._asked)

    def unasked(self, until: float | None = None) -> Self:
        """For what nobody asked for: no attached server is read, and the own one only `until` that time."""
        return type(self)(self.stores, self.caller, until, asked=False)

    def at_home(self) -> Self:
        """Keep to this machine: the private store stands in for one on a server."""
        name = PRIVATE if self.is_remote else self.name
        return self.unasked().acting_for(replace(self.caller, store=name))

    @property
    def is_remote(self) -> bool:
        return self.stores.is_remote(self.name)

    def in_session(self, client: str, session: str, began_in: Callable[[], str | None] | None = None) -> Self:
        """A session keeps to the store of the folder that it began in, wherever its shell has gone since.

        Only hooks ask this, and nothing of theirs goes to an attached server. `began_in` reads the
        transcript, for a session that no store knows and that would otherwise go to a server.
        """
        unasked, folder = self.unasked(self._until), None
        if self.settings.stores and session:
            known = self._from_each("session_folder", {"client": client, "session": session})
            folder = next(filter(None, known.values()), None)
        if not folder and began_in and self.is_remote:
            folder = began_in()
        if not folder:
            return unasked
        name = self._store_of(folder) or PRIVATE
        if self.stores.is_remote(name) and is_ignored(self.settings.ignore, folder, locate(folder)):
            name = PRIVATE
        return unasked.acting_for(replace(self.caller, store=name))

    @cached_property
    def name(self) -> str:
        """The store that takes this caller's writes."""
        return store_for(self.settings, self.caller)

    @cached_property
    def _spec(self) -> ProjectSpec | None:
        return spec_at(self.caller.folder)

    @cached_property
    def _bound_caller(self) -> Caller:
        return self._spec.binding(self.caller) if self._spec else self.caller

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        route = _ROUTES.get(operation)
        return cast(
            T, route(self, operation, arguments) if route else self._in(self.name, operation, arguments)
        )

    def close(self) -> None:
        self.stores.close()

    def _in(self, name: str, operation: str, arguments: Arguments) -> Any:
        if not self.stores.is_remote(name):
            return perform(operation, self.stores.context(name, self._bound_caller), arguments)
        return self._sending(name).call(operation, arguments)

    def _sending(self, name: str) -> Sending:
        return Sending(self.stores, name, self._bound_caller, self._until)

    def _from_each(self, operation: str, arguments: Arguments) -> dict[str, Any]:
        """Ask every store that takes writes. One that is broken fails those who work in it, and no others.

        No server is asked, since the question may be about work that is not its own. Its ledger answers.
        """
        answers = {PRIVATE: self._in(PRIVATE, operation, arguments)}
        for name, store in self.settings.stores.items():
            with suppress(StoreError):
                if store.url:
                    answers[name] = perform(operation, self.stores.ledger(name, self.caller), arguments)
                elif name != PRIVATE and not store.read_only and self.stores.exists(name):
                    answers[name] = self._in(name, operation, arguments)
        return answers

    def _store_of(self, folder: str | None, remote: str | None = None) -> str | None:
        mapped = mapped_store(self.settings, folder)
        if mapped or not remote or not self.settings.stores or (folder and os.path.lexists(folder)):
            return mapped
        # A worktree that is gone can still follow its repository, if a store has seen that.
        known = self._from_each("repository_folders", {"remote": remote})
        names = (mapped_store(self.settings, one) for folders in known.values() for one in folders)
        return next((name for name in names if name and name != PRIVATE), None)

    def _in_private(self, operation: str, arguments: Arguments) -> Any:
        return self._in(PRIVATE, operation, arguments)

    def _summed(self, operation: str, arguments: Arguments) -> int:
        return sum(self._from_each(operation, arguments).values())

    def _joined(self, operation: str, arguments: Arguments) -> list[Any]:
        return [one for its in self._from_each(operation, arguments).values() for one in its]

    def _progress(self, operation: str, arguments: Arguments) -> list[Progress]:
        """A bookmark lies with what it last stored. The latest holds, so that no turn is stored twice."""
        saved = [(one, name) for name, its in self._from_each(operation, arguments).items() for one in its]
        latest = {one.key: (one, name) for one, name in sorted(saved, key=lambda pair: pair[0].time)}
        self.stores.bookmarked_in.update({key: name for key, (one, name) in latest.items() if one.bookmark})
        return [one for one, _ in latest.values()]

    def _capture(self, operation: str, arguments: Arguments) -> Any:
        """What was said goes by the folder that it was said in, whoever reads it."""
        if not self.settings.stores:
            return self._in(self.name, operation, arguments)
        session, project, progress = map(arguments.get, ("session", "project", "progress"))
        key = _field(progress, "key")
        name = self.stores.bookmarked_in.get(key or "")
        if name not in self.settings.store_names or self.settings.store(name or "").read_only:
            name = None
        folder, remote = _field(session, "folder") or _field(project, "folder"), _field(project, "remote")
        if session:
            name = (
                self._store_of(folder, remote)
                or self.caller.store
                or (PRIVATE if folder else name or self.at_home().name)
            )
        elif key and name is None:
            # Nothing says yet whose file this is, and its bookmark may hold a title.
            fields = asdict(progress) if isinstance(progress, Progress) else dict(progress or {})
            arguments = {**arguments, "progress": {**fields, "bookmark": {}}}
        name = name or PRIVATE
        try:
            if self.stores.is_remote(name):
                # An earlier piece of the file, or a repository that the ledger knows, may have led here.
                is_placed = not folder or self._store_of(folder, remote) == name
                recorded = self._sending(name).capture(arguments, is_placed=is_placed)
            else:
                recorded = self._in(name, operation, arguments)
        except StoreError as error:
            if name == PRIVATE:
                raise
            raise BackstoryError(str(error)) from error  # a StoreError would end the whole ingest
        if key and session:
            self.stores.bookmarked_in[key] = name
        return recorded

    def _saving(self, operation: str, arguments: Arguments) -> Any:
        """An exchange stands in for a transcript, so `ignore` keeps it out too."""
        folder, ignore = self.caller.folder, self.settings.ignore
        if folder and ignore and is_ignored(ignore, folder, locate(folder)):
            return Recorded()
        return self._in(self.name, operation, arguments)

    def _marking(self, operation: str, arguments: Arguments) -> Any:
        """A read-only store cannot note that a session was briefed. The private one does, without text."""
        if not self.settings.store(self.name).read_only:
            return self._in(self.name, operation, arguments)
        blanked = {name: Brief() if name == "brief" else value for name, value in arguments.items()}
        return self._in(PRIVATE, operation, blanked)

    def _brief(self, operation: str, arguments: Arguments) -> Any:
        # A project that is given by its name is another than the one at hand.
        if self._spec and not isinstance(arguments.get("project"), str):
            declared = self._spec.for_brief(self.caller.agent, self.settings.brief_tokens)
            arguments = declared | {name: value for name, value in arguments.items() if value is not None}
        return self._in(self.name, operation, arguments)

    def _search(self, operation: str, arguments: Arguments) -> Any:
        if not (others := self._attached(servers=self._asked)):
            return self._in(self.name, operation, arguments)

        def search(name: str) -> Any:
            try:
                return self._in(name, operation, arguments)
            except UnmappedError:  # it keeps to a project that an attached server may not hear of
                if name == self.name:
                    raise
                return []

        hits = attached.ask_all(self.stores, self.name, others, search)
        return attached.interleaved(hits, int(arguments.get("limit", _HITS)))

    def _show(self, operation: str, arguments: Arguments) -> Detail:
        """An attached server is given only an id that no store of this machine knows."""

        def among(others: list[str]) -> Detail:
            found = attached.ask_all(
                self.stores, self.name, others, lambda name: self._in(name, operation, arguments)
            )
            return cast(Detail, next(iter(found.values())))

        near, every = self._attached(servers=False), self._attached(servers=self._asked)
        try:
            return among(near)
        except NotFoundError:
            if every == near:
                raise
        return among(every)

    def _attached(self, *, servers: bool) -> list[str]:
        if self.caller.is_user:  # a stranger, who was let into this store at most
            return []
        return [
            one for one in self.settings.attached_to(self.name) if servers or not self.stores.is_remote(one)
        ]

    def _unreached(self, operation: str, arguments: Arguments) -> list[str]:
        return [*self._in(self.name, operation, arguments), *attached.unreached(self.stores, self.name)]


_ROUTES: dict[str, Callable[[Router, str, Arguments], Any]] = {
    "pause": Router._in_private,
    "paused": Router._in_private,
    "embed": Router._summed,
    "refine": Router._summed,
    "folders": Router._joined,
    "progress": Router._progress,
    "capture": Router._capture,
    "save_exchange": Router._saving,
    "mark_injected": Router._marking,
    "needs_brief": Router._marking,
    "brief": Router._brief,
    "context_for": Router._brief,
    "search": Router._search,
    "show": Router._show,
    "unreached": Router._unreached,
}


def _field(value: Any, name: str) -> str | None:
    """Arguments come as dataclasses or as JSON, and are checked only by the operation."""
    found = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return found if isinstance(found, str) else None
