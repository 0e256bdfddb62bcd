"""The keys that a visitor may see, make and revoke. They are no operations, so that no API offers them."""

from datetime import UTC, datetime

from backstory.model.access import Grant
from backstory.model.errors import AccessError, InputError, NotFoundError
from backstory.store.database import Store
from backstory.store.keys import Key, add_key, list_keys, new_key_id, revoke_key

_LONGEST_NAME = 100


class Keyring:
    def __init__(self, home: Store, stores: tuple[str, ...], admin: Grant | None = None) -> None:
        """`admin` is a server's visitor, who reaches no further than their own key. None is the machine's."""
        self._home, self._admin = home, admin
        self.stores = stores
        """Those that a new key may open."""
        self.owner = admin.owner if admin else None
        """Whose a new key must be, if that is fixed: a key of another's would read their `user/` notes."""

    def listed(self) -> list[Key]:
        with self._home.read() as connection:
            found = list_keys(connection)
        return [key for key in found if not self._admin or set(key.grant.stores) <= set(self.stores)]

    def create(
        self,
        name: str,
        *,
        stores: tuple[str, ...],
        owner: str | None = None,
        role: str | None = None,
        read_only: bool = False,
        admin: bool = False,
        expires: datetime | None = None,
    ) -> str:
        """Return the secret, which cannot be had again."""
        now, owner = datetime.now(UTC), owner or self.owner or name
        if not all(
            0 < len(one) <= _LONGEST_NAME and one.isprintable() for one in (name, owner, role or name)
        ):
            raise InputError(f"Give names of 1 to {_LONGEST_NAME} characters, on one line. No key was made.")
        if not stores or not set(stores) <= set(self.stores):
            raise InputError(f"Choose one or more of these stores: {', '.join(self.stores)}.")
        if role and admin:
            raise InputError("A key with a role is an agent's, and cannot be an admin's. No key was made.")
        if expires and expires <= now:
            raise InputError("The key would have expired already, so none was made. Give a later time.")
        if self.owner not in (None, owner):
            raise AccessError("Another person's key is made on the server, with `backstory keys create`.")
        if self._admin and self._admin.expires:
            expires = min(expires or self._admin.expires, self._admin.expires)
        grant = Grant(new_key_id(), name, owner, stores, role, False, read_only, admin, expires)
        with self._home.write() as connection:
            return add_key(connection, grant, now, self._admin)

    def revoke(self, id: str) -> Key:
        if id not in (key.grant.id for key in self.listed()):
            raise NotFoundError("No key has that id. Nothing was revoked.")
        with self._home.write() as connection:
            return revoke_key(connection, id, datetime.now(UTC), self._admin)
