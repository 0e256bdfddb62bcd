"""Mem0's API for one key: each request is run as the user whom it concerns."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.requests import Request

from backstory.model.errors import AccessError
from backstory.model.users import is_user, role_of
from backstory.operations.context import Context
from backstory.operations.mem0 import changing, reading, shapes
from backstory.operations.mem0.filters import Selection, selection
from backstory.server.team.calls import Calls
from backstory.server.team.offers import Offer
from backstory.server.team.rights import seat_for
from backstory.server.team.team import Team

T = TypeVar("T")
Named = TypeVar("Named", bound=shapes.One)

READ, WRITE, ERASE = Offer(), Offer(writes=True), Offer("person", writes=True)
_NO_USER = "The filter names no user_id, so memories that have one were left out."


@dataclass(frozen=True, slots=True)
class Mem0:
    team: Team
    request: Request

    def ping(self, _: shapes.Sent) -> shapes.Pong:
        """Say whose the key is. The client asks this when it is made."""
        seat = self._calls().seat
        return shapes.Pong(org_id="backstory", project_id=seat.store, user_email=seat.grant.owner)

    def add(self, asked: shapes.Add) -> shapes.Added:
        """Keep facts from the messages if a language model is set, and else the messages."""
        calls = self._for_user(asked.ids.get("user_id"))
        return calls.run("mem0_add", WRITE, lambda context: changing.add(context, asked))

    def search(self, asked: shapes.Search) -> shapes.Found:
        """Search the memories that pass a filter, by words and by meaning."""
        wanted = selection(asked.filters, asked.metadata and {"metadata": asked.metadata})
        found = self._reading(wanted, lambda context: reading.search(context, wanted, asked))
        return shapes.Found(results=found, message=None if wanted.user else _NO_USER)

    def get_all(self, asked: shapes.Listing) -> shapes.Page:
        """List the memories that pass a filter, the newest first."""
        span = {"gte": asked.start_date, "lte": _through(asked.end_date)}
        wanted = selection(asked.filters, *({"created_at": {how: at}} for how, at in span.items() if at))
        found = self._reading(
            wanted, lambda context: reading.get_all(context, wanted, show_expired=asked.show_expired)
        )
        end, url = asked.page * asked.page_size, self.request.url
        return shapes.Page(
            count=len(found),
            next=str(url.include_query_params(page=asked.page + 1)) if end < len(found) else None,
            previous=str(url.include_query_params(page=asked.page - 1)) if asked.page > 1 else None,
            results=found[end - asked.page_size : end],
            message=None if wanted.user else _NO_USER,
        )

    def get(self, asked: shapes.One) -> shapes.Memory:
        """Give one memory."""
        [(calls, _)] = self._by_user([asked])
        return calls.run("mem0_get", READ, lambda context: reading.get(context, asked.memory_id))

    def history(self, asked: shapes.One) -> list[shapes.Event]:
        """List a memory's changes, the oldest first."""
        [(calls, _)] = self._by_user([asked])
        return calls.run("mem0_history", READ, lambda context: reading.history(context, asked.memory_id))

    def update(self, asked: shapes.Update) -> shapes.Memory:
        """Change a memory's text, metadata or dates."""
        [(calls, _)] = self._by_user([asked])
        return _update(calls, [asked])[0]

    def batch_update(self, asked: shapes.Updates) -> shapes.Done:
        """Change several memories."""
        for calls, changes in self._all_there(asked.memories):
            _update(calls, changes)
        return shapes.Done(message=f"Successfully updated {len(asked.memories)} memories")

    def delete(self, asked: shapes.One) -> shapes.Done:
        """Delete a memory, and keep its history."""
        [(calls, _)] = self._by_user([asked])
        _delete(calls, [asked])
        return shapes.Done(message="Memory deleted successfully!")

    def batch_delete(self, asked: shapes.Deletions) -> shapes.Done:
        """Delete several memories."""
        for calls, named in self._all_there(asked.memories):
            _delete(calls, named)
        return shapes.Done(message=f"Successfully deleted {len(asked.memories)} memories")

    def delete_all(self, asked: shapes.DeleteAll) -> shapes.Done:
        """Delete the memories that pass a filter, and keep their history."""
        wanted = selection(dict(asked.ids), asked.filters, asked.metadata and {"metadata": asked.metadata})
        calls = self._for_user(wanted.user)
        count = calls.run("mem0_delete", WRITE, lambda context: changing.delete_all(context, wanted))
        return _counted(f"Memories deleted: {count}.", wanted)

    def users(self, _: shapes.Sent) -> shapes.Entities:
        """List the users, and the agents, apps and runs of memories that have no user."""
        found = self._calls().run("mem0_users", READ, reading.entities)
        return shapes.Entities(count=len(found), results=found)

    def delete_users(self, asked: shapes.Entity) -> shapes.Done:
        """Erase for good the memories of a user, an agent, an app or a run."""
        wanted = selection({f"{asked.type}_id": asked.name})
        calls = self._for_user(wanted.user)
        count, is_clear = calls.run("forget", ERASE, lambda context: changing.forget(context, wanted))
        more = "" if is_clear else " The store's files may still hold their words: see `forget_remains`."
        return _counted(f"Memories erased: {count}.{more}", wanted)

    def _calls(self, **asked: str) -> Calls:
        return Calls(self.team, seat_for(self.request.state.grant, {**self.request.query_params, **asked}))

    def _for_user(self, user: str | None, **asked: str) -> Calls:
        grant = self.request.state.grant
        if user is None:
            return self._calls()
        if not grant.role and self.team.settings.server.mem0_me.get(grant.owner) == user:
            return self._calls(private="true")
        if grant.role not in (None, role := role_of(user)):
            raise AccessError(
                f"This key is bound to the role {grant.role}, and may not act for that user_id. "
                "Nothing was done. Use a key without a role, or leave user_id out."
            )
        return self._calls(agent=role, **asked)

    def _reading(self, wanted: Selection, read: Callable[[Context], T]) -> T:
        """A filter such as "this user or that agent" also takes memories that have no user."""
        shared = {} if is_user(self.request.state.grant.role) else {"reads_shared": "true"}
        return self._for_user(wanted.user, **shared).run("mem0_read", READ, read)

    def _by_user(self, named: list[Named]) -> list[tuple[Calls, list[Named]]]:
        ids, own = [one.memory_id for one in named], self._calls()
        roles = own.run("mem0_get", READ, lambda context: reading.users_with(context, ids))
        groups = defaultdict(list)
        for one in named:
            groups[roles.get(one.memory_id)].append(one)
        return [(self._calls(agent=role) if role else own, its) for role, its in groups.items()]

    def _all_there(self, named: list[Named]) -> list[tuple[Calls, list[Named]]]:
        """Each user's part is a write of its own, so a wrong id must be found before the first."""
        groups = self._by_user(named)
        for calls, its in groups:
            _require_all(calls, its)
        return groups


def _require_all(calls: Calls, named: list[Named]) -> None:
    calls.run("mem0_get", READ, lambda context: [reading.get(context, one.memory_id) for one in named])


def _update(calls: Calls, changes: list[shapes.Update]) -> list[shapes.Memory]:
    return calls.run("mem0_update", WRITE, lambda context: changing.update(context, changes))


def _delete(calls: Calls, named: list[shapes.One]) -> None:
    calls.run(
        "mem0_delete", WRITE, lambda context: changing.delete(context, [one.memory_id for one in named])
    )


def _counted(said: str, wanted: Selection) -> shapes.Done:
    return shapes.Done(message=said if wanted.user else f"{said} {_NO_USER}")


def _through(end: str | None) -> str | None:
    """A last day counts whole."""
    return f"{end}T23:59:59.999999Z" if end and len(end) == len("2026-03-15") and "-" in end else end
