"""A framework's resumable state in a `Memory`, as bytes."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backstory.memory import Memory
from backstory.model.errors import InputError
from backstory.model.states import MAX_WRITE, TOO_LARGE, Message, Span, State, Step

Entries = dict[str, bytes]


def step(action: Literal["put", "add", "append", "require"], name: str, value: bytes) -> Step:
    return Step(action, name, base64.b64encode(value).decode())


def deleting(span: Span) -> Step:
    return Step("delete", span.start, end=span.end)


@dataclass(frozen=True, slots=True)
class States:
    """Those of one framework, as one user sees them."""

    memory: Memory
    client: str

    def read(self, session: str, *spans: Span) -> list[Entries]:
        """Return the entries of each span, from one snapshot."""
        found = self._read(session, spans)
        return found[0][1] if found else [{} for _ in spans]

    def read_each(self, *spans: Span, of_users: bool = False) -> list[tuple[str, list[Entries]]]:
        """Return every session's id, with the entries of each span."""
        return self._read(None, spans, of_users=of_users)

    def write(self, session: str, steps: Sequence[Step] = (), messages: Sequence[Message] = ()) -> None:
        # Otherwise a server would refuse it first, with advice that does not fit.
        if sum(len(one.value or "") for one in steps) * 3 // 4 > MAX_WRITE + 2 * len(steps):
            raise InputError(TOO_LARGE)
        self.memory._call(
            "record_state", type(None), client=self.client, session=session, steps=steps, messages=messages
        )

    def _read(
        self, session: str | None, spans: Sequence[Span], *, of_users: bool = False
    ) -> list[tuple[str, list[Entries]]]:
        found = self.memory._call(
            "read_state", list[State], client=self.client, session=session, spans=spans, of_users=of_users
        )
        return [
            (
                one.session,
                [{name: base64.b64decode(value) for name, value in its.items()} for its in one.spans],
            )
            for one in found
        ]
