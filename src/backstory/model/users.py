"""The users of an agent that somebody wrote. Each is a role, which sees its own memory and no other."""

import hashlib
import json
import re

USERS = "user:"
_PLAIN = re.compile(r"[A-Za-z0-9_.@+-]{1,64}")


def role_of(*names: str) -> str:
    """Return `user:alice`, or `user:shop/alice` for an app's user. No two users get the same role."""
    if all(map(_PLAIN.fullmatch, names)):
        return USERS + "/".join(names)
    return f"{USERS}={hashlib.sha256(json.dumps(names).encode()).hexdigest()[:32]}"


def is_user(role: str | None) -> bool:
    return role is not None and role.startswith(USERS)
