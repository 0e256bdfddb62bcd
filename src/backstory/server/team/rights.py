"""What a grant comes to: the store and the caller of a request, and what it may not do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast, get_args

from backstory.model.access import Grant
from backstory.model.errors import AccessError, InputError
from backstory.model.locations import PRIVATE
from backstory.model.scopes import Caller, Policy
from backstory.model.users import is_user
from backstory.model.validation import MAX_NAME, storable
from backstory.server.team.offers import Offer
from backstory.store.owners import Owned

READ_ONLY = "This key is read-only. Nothing was changed."


@dataclass(frozen=True, slots=True)
class Seat:
    grant: Grant
    store: str
    caller: Caller


def seat_for(grant: Grant, asked: Mapping[str, str]) -> Seat:
    """A request may ask for a `store`, an `agent` and a `policy`. None of them widens its grant."""
    store, role = (
        asked.get("store") or grant.stores[0],
        storable(asked.get("agent", "")).strip() or grant.role,
    )
    if store not in grant.stores:
        raise AccessError(f"This key is not for that store. It is for: {', '.join(grant.stores)}.")
    # A user's memory is the key's owner's, and no other owner's user of that name.
    if role != grant.role and (grant.role or not (grant.any_role or grant.admin or is_user(role))):
        raise AccessError(
            "This key may not act as that role. Ask for one made with --role, or with --any-role."
        )
    if len(role or "") > MAX_NAME:
        raise InputError(f"A role's name is over the limit of {MAX_NAME:,} characters.")
    if (policy := asked.get("policy") or "open") not in get_args(Policy):
        raise InputError(f"A policy is one of: {', '.join(get_args(Policy))}.")
    private, reads_shared = (flag(asked, name) for name in ("private", "reads_shared"))
    if reads_shared and is_user(grant.role):
        raise AccessError("This key is for one user's own memory, and may not read what the store shares.")
    caller = Caller(
        *(grant.owner, role, cast(Policy, policy)),
        is_agent=bool(grant.role),
        is_remote=True,
        private=private,
        reads_shared=reads_shared,
    )
    return Seat(grant, store, caller)


def flag(asked: Mapping[str, str], name: str) -> bool:
    if (value := asked.get(name, "false").lower()) not in ("true", "false"):
        raise InputError(f"`{name}` is true or false. Nothing was done.")
    return value == "true"


def require_offered(grant: Grant, name: str, offer: Offer) -> None:
    if offer.writes and grant.read_only:
        raise AccessError(READ_ONLY)
    if offer.who == "person" and grant.role:
        raise AccessError(
            f"`{name}` is a person's to do, and a key with a role is an agent. Nothing was done."
        )
    if offer.who == "admin" and not grant.admin:
        raise AccessError("This concerns the whole team, so it needs an --admin key. Nothing was done.")


def require_operator(grant: Grant) -> None:
    """An admin of one store may be a guest on the server. The default store is that of whoever runs it."""
    if not (grant.admin and PRIVATE in grant.stores):
        raise AccessError(
            f"This tells of every store, so it needs an --admin key to the store {PRIVATE}. "
            "`backstory keys create metrics --admin --read-only` makes one."
        )


def require_own_to_forget(grant: Grant, named: Owned | None) -> None:
    """`named` is None for a project or everything, of which `forget` takes only the caller's own."""
    if grant.role and not (named and named.agent == grant.role):
        raise AccessError("An agent may forget only what its role wrote, by its id. Nothing was erased.")
    if named and named.owner != grant.owner and not grant.admin:
        raise AccessError(
            f"{named.key} is another's, and erasing it needs an --admin key. Nothing was erased. "
            "A note can be archived instead."
        )


def require_same_owner(grant: Grant, before: Owned, after: Owned | None) -> None:
    """A move to another scope makes a note the mover's, who could then hide or erase it."""
    taken = after and (after.owner != before.owner or (grant.role and after.agent != before.agent))
    if taken and not grant.admin:
        raise AccessError(
            f"{before.key} is another's, and moving it out of its folder needs an --admin key. "
            "Nothing was changed. Save a copy there instead."
        )
