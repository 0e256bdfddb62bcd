"""How an adapter gets a store, and one user's view of it."""

import os

from backstory.memory import Memory
from backstory.model.errors import AccessError, InputError
from backstory.model.users import is_user, role_of

Location = Memory | str | os.PathLike[str] | None
"""An open `Memory`, or what `Memory.open` takes. A server's key is then in BACKSTORY_KEY."""


def opened(memory: Location) -> Memory:
    return memory if isinstance(memory, Memory) else Memory.open(memory)


def view_of(
    memory: Memory, user: str | None, *, app: str | None = None, me: str | None = None, shared: bool = False
) -> Memory:
    """Return the store as one user sees it. It is cheap, and shares `memory`'s connections: close only that.

    With no `user` it is `memory` itself. The user who is `me` is the person, and saves for nobody else.
    Any other has only their own memory, and with `shared` also reads what the whole store shares.
    """
    if user is None:
        return memory
    if not (isinstance(user, str) and user):
        raise InputError("A user's id must be a string that is not empty. Give None for no user.")
    role = memory._role if user == me else role_of(user) if app is None else role_of(app, user)
    if is_user(memory._role) and (user == me or role != memory._role):
        raise AccessError(f"This memory was opened as {memory._role}, and cannot act as another user.")
    traits = {"private": True} if user == me else {"reads_shared": True} if shared else {}
    return Memory(memory._as_role(role, **traits), memory._as_role, role=role)
