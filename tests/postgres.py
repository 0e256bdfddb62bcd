"""A real PostgreSQL server of a test run's own, on a socket in a temporary folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
import pytest

from backstory.store.database import Store

# A test's data need not outlive a power cut. It does outlive a restart or a kill of the server.
QUICK = ("fsync=off", "full_page_writes=off", "autovacuum=off", "shared_buffers=32MB", "wal_level=minimal")
PATH = [Path(folder) for folder in os.get_exec_path()]  # before a test changes it


@cache
def programs():
    """The folder of the first PostgreSQL that has pgvector. Debian keeps its own off the PATH."""
    for folder in (*PATH, *Path("/usr/lib/postgresql").glob("*/bin")):
        if (folder / "initdb").exists():
            found = (folder / "initdb").resolve().parent
            share = subprocess.check_output([found / "pg_config", "--sharedir"], text=True).strip()
            if Path(share, "extension/vector.control").exists():
                return found
    return None


class Server:
    def __init__(self, folder, settings=(*QUICK, "max_wal_senders=0")):
        """Use the cluster in `folder`, making it if need be."""
        self.folder, self._settings, self._numbers = Path(folder), settings, itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if not (self.folder / "PG_VERSION").exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._user:
                shutil.chown(self.folder, self._user)
            self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self.folder, *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        settings = " ".join(f"-c {setting}" for setting in ("listen_addresses=''", *self._settings))
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", f"-k {self.folder} {settings}")

    def stop(self, mode="fast"):
        """With `mode="immediate"` it ends as in a crash."""
        if (self.folder / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-w", "-m", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@/{database}?host={self.folder}"

    def execute(self, sql, database="postgres"):
        """Run as the administrator, and return any rows."""
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self, *, bare=False):
        """Yield the name of a new database. Unless `bare`, its private store is made already, and empty."""
        name = f"test_{next(self._numbers)}"
        if not bare and not self.execute("SELECT 1 FROM pg_database WHERE datname = 'migrated'"):
            self.execute("CREATE DATABASE migrated")
            Store(self.url("migrated")).close()
        self.execute(f"CREATE DATABASE {name} TEMPLATE {'template0' if bare else 'migrated'}")
        if not bare:
            identity = "UPDATE backstory_private.counters SET value = random() * 2^61 WHERE name = 'identity'"
            self.execute(identity, name)
        yield name
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_server():
    """Yield a server that the caller may stop and restart."""
    if not programs():
        missing = "no PostgreSQL with pgvector is on the PATH: see .ci/install-postgres"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    # Not under pytest's own folder: a socket's path must be short, and open to the server's user.
    with tempfile.TemporaryDirectory(prefix="backstory-pg-", dir="/tmp") as folder:
        server = Server(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop("immediate")
