"""The users of an agent that somebody wrote. Each is a role, which sees its own memory and no other."""

import hashlib
import json
import re

from backstory.model.errors import InputError

USERS = "user:"
_PLAIN = re.compile(r"[A-Za-z0-9_.@+-]{1,64}")


def role_of(user: str, *, app: str | None = None) -> str:
    """Return the role that holds a user's memory, for `Memory.open(agent=)` and `--agent`.

    It is `user:ID`, or `user:APP/ID` with ADK's `app`, or a hash. No two users get the same role.
    """
    if not (isinstance(user, str) and user):
        raise InputError(
            "A user's id must be a string that is not empty. Give a number or a UUID as str(id)."
        )
    names = [user] if app is None else [app, user]
    if all(map(_PLAIN.fullmatch, names)):
        return USERS + "/".join(names)
    return f"{USERS}={hashlib.sha256(json.dumps(names).encode()).hexdigest()[:32]}"


def is_user(role: str | None) -> bool:
    return role is not None and role.startswith(USERS)
