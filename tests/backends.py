"""The three ways to a store that one suite runs on: SQLite, PostgreSQL, and HTTP in front of SQLite."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_type_hints

from backstory.home import data_folder
from backstory.model.scopes import Caller
from backstory.operations.context import OPERATIONS
from backstory.settings import DATABASE_VARIABLE, FILE_NAME
from backstory.transport.in_process import InProcess

BACKENDS = ("sqlite", "postgres", "http")


class Backend:
    def __init__(self, name, request, held):
        self.name, self._request, self._held = name, request, held

    def place(self, folder, empty_store=None):
        """Put a data folder's stores in this backend's database."""
        if self.name != "postgres":
            if empty_store and not (folder / empty_store.name).exists():
                folder.mkdir(mode=0o700, exist_ok=True)
                with closing(sqlite3.connect(shutil.copy(empty_store, folder))) as copy, copy:
                    copy.execute("UPDATE counters SET value = abs(random() / 2) WHERE name = 'identity'")
            return
        server = self._request.getfixturevalue("postgres")
        url = server.url(self._held.enter_context(server.database()))
        if folder == Path(data_folder()):
            self._request.getfixturevalue("monkeypatch").setenv(DATABASE_VARIABLE, url)
        else:
            folder.mkdir(parents=True)
            (folder / FILE_NAME).write_text(f"database = {json.dumps(url)}\n", encoding="utf-8")

    def open(self, folder, **options):
        opened = self._held.enter_context(closing(InProcess.open(folder, Caller(), **options)))
        if self.name != "http":
            return opened
        from tests.serving import serving  # the server's imports take seconds

        behind = opened.context.acting_for(Caller())
        return ThroughHttp(self._held.enter_context(serving(behind)), behind, opened.context)


class ThroughHttp:
    """Calls go through a real server. `context` lets a test set its clock and look into its store."""

    def __init__(self, served, behind, context):
        self._served, self._behind, self.context = served, behind, context
        self._remote = served.transport(context.caller)

    def acting_for(self, caller):
        return ThroughHttp(self._served, self._behind, self.context.acting_for(caller))

    def call(self, operation, returns, /, **arguments):
        self._behind.clock = self.context.clock
        if returns is object:  # in its own process a caller gets the operation's type without asking
            returns = get_type_hints(OPERATIONS[operation])["return"]
        return self._remote.call(operation, returns, **arguments)

    def close(self):
        self._remote.close()
