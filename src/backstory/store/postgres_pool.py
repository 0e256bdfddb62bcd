"""A process's connections to one PostgreSQL database, on which statements mean what they do in SQLite."""

import json
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Integer, create_engine, event
from sqlalchemy.dialects.postgresql.psycopg import PGCompiler_psycopg

from backstory.model.errors import InputError, StoreError
from backstory.model.locations import label_of
from backstory.model.validation import storable

MOST_THREADS = 10
# A URL may set these otherwise. Without them a server that has vanished is waited for a quarter of an hour.
_DEFAULTS = {
    "application_name": "backstory",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_NUL_ESCAPE = re.compile(r"(\\\\)|\\u0000")


class Pool:
    """All stores of a database share one, so that many stores need no more connections than one."""

    _open: ClassVar[dict[str, Self]] = {}
    _opening = threading.Lock()

    def __init__(self, url: str) -> None:
        try:
            options = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its words may quote the password
            raise InputError(
                f"PostgreSQL cannot read the URL of {label_of(url)}. "
                "Check its options after the ?, and write a % in the password as %25."
            ) from None
        self._url, self._users = url, 0
        self._places = threading.Semaphore(MOST_THREADS)
        self._held: Counter[int] = Counter()
        self._engine = create_engine(
            "postgresql+psycopg://",
            # A prepared statement keeps a plan that may suit a far smaller store.
            connect_args=options | {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"},
            hide_parameters=True,
            json_serializer=json_text,
            max_overflow=-1,
            pool_pre_ping=True,
            pool_size=2 * MOST_THREADS,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        self._engine.dialect.statement_compiler = _LikeSqlite
        event.listen(self._engine, "connect", _configure)

    @classmethod
    def shared(cls, url: str) -> Self:
        with cls._opening:
            pool = cls._open[url] = cls._open.get(url) or cls(url)
            pool._users += 1
        return pool

    @contextmanager
    def connect(self, patience: float) -> Iterator[Connection]:
        """A thread that holds a connection gets a second at once, or all could wait for each other."""
        thread = threading.get_ident()
        if not self._held[thread] and not self._places.acquire(timeout=patience):
            raise StoreError(
                f"All {MOST_THREADS} connections to {label_of(self._url)} stayed busy for {patience:g} "
                "seconds. Nothing was changed. Try again."
            )
        self._held[thread] += 1
        try:
            with self._engine.connect() as connection:
                yield connection
        finally:
            self._held[thread] -= 1
            if not self._held[thread]:
                del self._held[thread]
                self._places.release()

    def release(self) -> None:
        with self._opening:
            self._users -= 1
            if not self._users:
                del self._open[self._url]
                self._engine.dispose()


def json_text(value: object) -> str:
    """PostgreSQL would store a NUL in JSON, and then fail on every look into that value."""
    return storable(_NUL_ESCAPE.sub(lambda found: found[1] or " ", json.dumps(value, ensure_ascii=False)))


class _Text(Dumper):
    def dump(self, text: str) -> bytes:
        return text.encode(errors="replace").replace(b"\0", b" ")


class _Sum(Loader):
    """The sum of whole numbers would come as a Decimal."""

    def load(self, data: Buffer) -> float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


def _configure(connection: psycopg.Connection[Any], _record: Any) -> None:
    connection.adapters.register_dumper(str, _Text)
    connection.adapters.register_loader("numeric", _Sum)


class _LikeSqlite(PGCompiler_psycopg):
    """LIKE ignores the case of ASCII letters, and any whole number may have 64 bits."""

    def visit_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> Any:
        return self.visit_ilike_op_binary(binary, operator, **options)  # type: ignore[no-untyped-call]

    def visit_not_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> Any:
        return self.visit_not_ilike_op_binary(binary, operator, **options)  # type: ignore[no-untyped-call]

    def render_bind_cast(self, type_: Any, dbapi_type: Any, sqltext: str) -> Any:
        if isinstance(dbapi_type, Integer):
            return sqltext
        return super().render_bind_cast(type_, dbapi_type, sqltext)  # type: ignore[no-untyped-call]
