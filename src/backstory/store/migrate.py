"""Bring a store to the current schema, in one transaction."""

import secrets
import threading

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from backstory.model.errors import StoreError
from backstory.store.backend import backend_of
from backstory.store.database import IDENTITY, set_counter, stored_revision
from backstory.store.schema import REVISION

# Alembic keeps its context in a module, so even different stores must take turns.
_ALEMBIC = threading.Lock()


def migrate(connection: Connection, found: str | None) -> None:
    backend, config = backend_of(connection), Config(attributes={"connection": connection})
    config.set_main_option("script_location", "backstory.store:migrations")
    with _ALEMBIC:
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if found in {None, *known}:
            with backend.migrating(connection, found):
                found = stored_revision(connection)  # another process may have been first
                if found in {None, *known} - {REVISION}:
                    command.upgrade(config, REVISION)
                if found is None:  # by this a vault knows its store, wherever that moves
                    set_counter(connection, IDENTITY, secrets.randbits(62))
                connection.commit()
    if found not in {None, *known}:
        raise StoreError(
            f"The store at {backend.label} was written by a newer Backstory (schema {found}; this one knows "
            f"{REVISION}). Nothing was changed. Upgrade Backstory."
        )
