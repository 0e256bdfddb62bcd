"""Bring a store to the current schema, in one transaction and after a backup."""

import secrets
import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import Connection

from backstory.model.errors import StoreError
from backstory.store import sqlite
from backstory.store.database import IDENTITY, set_counter, stored_revision
from backstory.store.schema import REVISION

# Alembic keeps its context in a module, so even different stores must take turns.
_ALEMBIC = threading.Lock()


def migrate(connection: Connection, path: Path) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "backstory.store:migrations")
    with _ALEMBIC, FileLock(path.with_name("migration.lock"), mode=0o600):
        found = stored_revision(connection)
        if found == REVISION:
            return
        if found is not None:
            if found not in {
                script.revision for script in ScriptDirectory.from_config(config).walk_revisions()
            }:
                raise StoreError(
                    f"The store at {path} was written by a newer Backstory (schema {found}; this one knows "
                    f"{REVISION}). Nothing was changed. Upgrade Backstory."
                )
            sqlite.back_up(connection, path.with_name(f"before-upgrade-{found}.db"))
        sqlite.prepare(connection)
        sqlite.begin(connection, write=True)
        command.upgrade(config, REVISION)
        if found is None:  # by this a vault knows its store, wherever that moves
            set_counter(connection, IDENTITY, secrets.randbits(62))
        connection.commit()
