"""What the adapters share: a store, which they close if they opened it, and one user's view of it."""

import os
from typing import Self

from backstory.memory import Memory
from backstory.model.errors import AccessError
from backstory.model.users import is_user, role_of

Location = Memory | str | os.PathLike[str] | None
"""An open `Memory`, or what `Memory.open` takes. A server's key is then in BACKSTORY_KEY."""


class Adapter:
    def __init__(self, memory: Location) -> None:
        self._memory = memory if isinstance(memory, Memory) else Memory.open(memory)
        self._opened_it = self._memory is not memory

    def close(self) -> None:
        """Close the store, unless it was given as an open `Memory`."""
        if self._opened_it:
            self._memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view_of(
    memory: Memory, user: str | None, *, app: str | None = None, me: str | None = None, shared: bool = False
) -> Memory:
    """Return the store as one user sees it. It is cheap, and shares `memory`'s connections: close only that.

    With no `user` it is `memory` itself, but an `app` must name one. The user who is `me` is the person, and
    saves for nobody else. Any other has only their own memory, and with `shared` reads what the store shares.
    """
    if user is None and app is None:
        return memory
    own = role_of(user or "", app=app)
    role = memory._role if user == me else own
    if is_user(memory._role) and (user == me or role != memory._role):
        raise AccessError(f"This memory was opened as {memory._role}, and cannot act as another user.")
    traits = {"private": True} if user == me else {"reads_shared": True} if shared else {}
    return Memory(memory._as_role(role, **traits), memory._as_role, role=role)
