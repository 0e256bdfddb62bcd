"""LangGraph's long-term memory. Each item is a note, whose text is its value as JSON."""

import asyncio
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)

from backstory.integrations._adapter import Adapter, Location, view_of
from backstory.integrations.langgraph.filters import matcher, namespace_matcher
from backstory.memory import Memory
from backstory.model import items
from backstory.model.errors import InputError
from backstory.model.redaction import redact

_ESCAPE = re.compile(r"\\(.)")


class BackstoryStore(Adapter, BaseStore):
    """Items that are searched by words and by meaning, and that `backstory search` finds too.

    They are your own, or all one `user`'s. With `users_in=("memories",)`, those under `("memories", ID)`
    are that user's, and no call reaches across users.
    """

    def __init__(
        self, memory: Location = None, *, user: str | None = None, users_in: tuple[str, ...] | None = None
    ) -> None:
        if users_in is not None and (user is not None or not isinstance(users_in, tuple)):
            raise InputError('Give either `user`, or `users_in` as a tuple of labels such as ("memories",).')
        super().__init__(memory)
        self._own, self._users_in = view_of(self._memory, user), users_in

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, every read of a batch comes before its writes."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        puts = {(op.namespace, op.key): _text_of(op) for op in ops if isinstance(op, PutOp)}
        views = {namespace: self._view(namespace, is_prefix=False) for namespace, _ in puts}
        results = [self._read(op) for op in ops]
        for (namespace, key), text in puts.items():
            views[namespace]._call("put_item", type(None), namespace=namespace, key=key, text=text)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, in a thread."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            found = self._items(op.namespace, key=op.key)
            return Item(**_fields(found[0])) if found else None
        if isinstance(op, SearchOp | ListNamespacesOp):
            if min(op.offset, op.limit) < 0:
                raise InputError("`offset` and `limit` cannot be negative.")
            return self._search(op) if isinstance(op, SearchOp) else self._namespaces(op)
        if not isinstance(op, PutOp):
            raise InputError(f"A store takes no {type(op).__name__}.")
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        matches = matcher(op.filter or {})
        page = {} if op.filter else {"offset": op.offset, "limit": op.limit}
        listed = self._items(op.namespace_prefix, query=op.query, **page)
        found = [SearchItem(**_fields(item), score=item.score) for item in listed]
        return found if page else [item for item in found if matches(item.value)][op.offset :][: op.limit]

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        tests = list(map(namespace_matcher, conditions))
        prefix = next((one.path for one in conditions if one.match_type == "prefix"), ())
        found = {item.namespace for item in self._items(tuple(takewhile("*".__ne__, prefix)))}
        kept = {labels[: op.max_depth] for labels in found if all(test(labels) for test in tests)}
        return sorted(kept)[op.offset :][: op.limit]

    def _items(self, namespace: tuple[str, ...], **wanted: Any) -> list[items.Item]:
        view = self._view(namespace, is_prefix="key" not in wanted)
        return view._call("items", list[items.Item], namespace=namespace, **wanted)

    def _view(self, namespace: tuple[str, ...], *, is_prefix: bool) -> Memory:
        # On its way to a server such a label would be redacted, and two would become one.
        if any(redact(label) != label for label in namespace):
            raise InputError("A namespace's label looks like a secret. Nothing was done. Use a hash of it.")
        if (users := self._users_in) is None:
            return self._own
        if len(namespace) > len(users) and namespace[: len(users)] == users:
            return view_of(self._memory, namespace[len(users)])
        if is_prefix and namespace == users[: len(namespace)]:
            raise InputError(
                f"{namespace} would reach every user's items. Name one, as in {(*users, 'user-1')}."
            )
        return self._own


def _text_of(op: PutOp) -> str | None:
    if op.index is not None or op.ttl is not None:
        raise InputError(
            "Backstory searches an item's whole value, and keeps it until it is deleted. Nothing was saved. "
            "Leave out `index` and `ttl`."
        )
    if op.value is None:
        return None
    try:
        # Each string is redacted before JSON's escapes can hide a secret in it.
        text = json.dumps(_redacted(dict(op.value)), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"An item's value must be a JSON object. Nothing was saved. {error}.") from None
    # Search would take an escape's letter for the start of the next word.
    text = redact(_ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[0]), text))
    if _parsed(text) is None:
        raise InputError("An item's value holds a secret that cannot be cut out of it. Nothing was saved.")
    return text


def _redacted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _redacted(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else value


def _parsed(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text, strict=False), dict):
            return value
    return None


def _fields(item: items.Item) -> dict[str, Any]:
    """A person may have rewritten the note as prose."""
    value = _parsed(item.text)
    return {
        "namespace": item.namespace,
        "key": item.key,
        "value": {"text": item.text} if value is None else value,
        "created_at": item.created,
        "updated_at": item.updated,
    }
