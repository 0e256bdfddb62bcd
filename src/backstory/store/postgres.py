"""What is particular to PostgreSQL: a schema and a lock for each store, and the search indexes."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg import errors
from sqlalchemy import JSON, Connection, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from backstory.model.errors import BackstoryError, InputError, StoreError
from backstory.model.locations import label_of, store_in, with_store
from backstory.store.backend import INDEXED_MODEL, INDEXED_WIDTH, Ids, Rows, listed_ids
from backstory.store.postgres_pool import Pool, json_text
from backstory.store.schema import metadata

OLDEST_PGVECTOR = (0, 8)  # the first with iterative scans
_LONGEST_NAME = 63
# A term has a row for each run of this many passages, so a write rewrites little and a search reads few.
_BLOCK = 8192
_POSTINGS_OF = f"""
    SELECT term, (id / {_BLOCK})::integer AS block, array_agg(id::integer) AS ids
    FROM {{}}, unnest(string_to_array(terms, ' ')) term GROUP BY 1, 2
"""
_GIVEN = _POSTINGS_OF.format("unnest(%(ids)s::bigint[], %(terms)s::text[]) given (id, terms)")
_PGVECTOR_AVAILABLE = "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
_PGVECTOR = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"


class Postgres:
    remains: str | None = (
        "PostgreSQL keeps deleted text in its free space, statistics and write-ahead log until those are "
        "overwritten, and in its backups. Only the database's administrator can clear them."
    )

    def __init__(self, url: str, patience: float) -> None:
        name = store_in(url)
        self.label, self._patience = label_of(with_store(url, name)), patience
        self._schema = f'"{schema_of(name)}"'
        # A store sees no other schema's tables. Its queries are too short to repay compiling them.
        self._settings = (
            f"SET LOCAL search_path = {self._schema}; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1"
        )
        self._pgvector: str | None = None
        self._pool, self._is_open = Pool.shared(with_store(url, None)), True

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._pool.connect(self._patience) as connection:
            try:
                yield connection.execution_options(backend=self)
            except psycopg.Error as error:  # COPY goes past SQLAlchemy
                raise DBAPIError(None, None, error) from error

    def explain(self, error: BaseException) -> BackstoryError | None:
        # Later lines quote the row, which is users' text.
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, errors.ProgramLimitExceeded):
            return InputError(
                f"A name, path or subject is too long for PostgreSQL, which indexes about 2,700 bytes "
                f"({cause}). This write was not saved. Shorten it."
            )
        if isinstance(error, errors.LockNotAvailable):
            cure = "Another writer held it for too long. This write was not saved. Try again."
        elif isinstance(error, psycopg.OperationalError):
            cure = "What was saved before is untouched. Check that PostgreSQL runs and the URL is right."
        else:
            cure = "What was saved before is untouched. Run `backstory doctor`."
        return StoreError(f"The store at {self.label} failed: {cause}. {cure}")

    def begin_read(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {self._settings}")

    def begin_write(self, connection: Connection, *, wait: bool = True, repeatable: bool = False) -> None:
        # Even what is repeatable waits for the disk: replicas outlive a crash, and will have cached it.
        # The idle timeout frees the lock of a replica that froze or was cut off.
        connection.exec_driver_sql(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._settings}; "
            f"SET LOCAL lock_timeout = {max(round(self._patience * 1000) * wait, 1)}; "
            "SET LOCAL idle_in_transaction_session_timeout = '2min'; "
            f"SELECT pg_advisory_xact_lock({_lock_of(self._schema)})"
        )

    @contextmanager
    def migrating(self, connection: Connection, found: str | None) -> Iterator[None]:
        self.begin_write(connection)
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise StoreError(
                f"The database at {self.label} is encoded in {encoding}. Nothing was changed. "
                "Make one with `CREATE DATABASE backstory ENCODING 'UTF8' TEMPLATE template0`."
            )
        self._install_pgvector(connection)
        # Even with IF NOT EXISTS this would need the right to make schemas.
        if connection.exec_driver_sql("SELECT current_schema()").scalar() is None:
            role = connection.exec_driver_sql("SELECT quote_ident(current_user)").scalar()
            with self._advising("cannot be made", f"CREATE SCHEMA {self._schema} AUTHORIZATION {role}"):
                connection.exec_driver_sql(f"CREATE SCHEMA {self._schema}")
        yield

    def _install_pgvector(self, connection: Connection) -> None:
        if not connection.exec_driver_sql(_PGVECTOR).first():
            if not connection.exec_driver_sql(_PGVECTOR_AVAILABLE).first():
                raise StoreError(
                    f"The store at {self.label} needs pgvector, which its PostgreSQL does not have. "
                    "Nothing was changed. Install pgvector 0.8 or later on the database's machine."
                )
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_lock_of('pgvector')})")
            with self._advising("needs the pgvector extension", "CREATE EXTENSION vector"):
                connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        version = connection.exec_driver_sql(_PGVECTOR).one()[1]
        if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
            raise StoreError(
                f"The store at {self.label} needs pgvector 0.8 or later, and has {version}. "
                "Nothing was changed. Install a newer one, and run `ALTER EXTENSION vector UPDATE`."
            )

    @contextmanager
    def _advising(self, lack: str, statement: str) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(
                f"The store at {self.label} {lack}: {cause}. Nothing was changed. "
                f"Ask the database's administrator to run `{statement}` in it."
            ) from error

    def _pgvector_schema(self, connection: Connection) -> str:
        self._pgvector = self._pgvector or connection.exec_driver_sql(_PGVECTOR).scalar_one()
        return self._pgvector

    def insert(self, table: Table) -> sqlite.Insert:
        return cast(sqlite.Insert, _Insert(table))

    def index_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
        connection.exec_driver_sql(
            f"INSERT INTO postings {_GIVEN} "
            "ON CONFLICT (term, block) DO UPDATE SET ids = postings.ids || excluded.ids",
            _columns(rows),
        )

    def count_terms(self, connection: Connection, passages: dict[str, int]) -> None:
        connection.exec_driver_sql(
            "INSERT INTO terms (term, passages) SELECT * FROM unnest(%(terms)s::text[], %(more)s::bigint[]) "
            "ON CONFLICT (term) DO UPDATE SET passages = terms.passages + excluded.passages",
            {"terms": list(passages), "more": list(passages.values())},
        )

    def unindex_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
        its = f"({_GIVEN}) gone WHERE (postings.term, postings.block) = (gone.term, gone.block)"
        left = "ARRAY(SELECT id FROM unnest(postings.ids) id WHERE id <> ALL(%(ids)s::integer[]))"
        connection.exec_driver_sql(
            f"DELETE FROM postings USING {its} AND cardinality(postings.ids) = cardinality(gone.ids)",
            _columns(rows),
        )
        connection.exec_driver_sql(f"UPDATE postings SET ids = {left} FROM {its}", _columns(rows))

    def clear_words(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL statement_timeout = 0; DELETE FROM postings")

    def postings(self, connection: Connection, terms: Sequence[str]) -> Iterator[tuple[str, Ids]]:
        sql = """
            SELECT asked, (SELECT string_agg(array_to_string(ids, ','), ',') FROM postings WHERE term = asked)
            FROM unnest(%(terms)s::text[]) asked
        """
        rows = connection.exec_driver_sql(sql, {"terms": list(terms)})
        return ((term, listed_ids(listed)) for term, listed in rows)

    def index_vectors(self, connection: Connection, rows: Rows) -> None:
        ids, data = zip(*rows, strict=True)
        signs = np.frombuffer(b"".join(data), np.int8).reshape(-1, INDEXED_WIDTH) > 0
        connection.exec_driver_sql(
            f"INSERT INTO signs SELECT * FROM unnest(%(ids)s::bigint[], %(bits)s::bit({INDEXED_WIDTH})[]) "
            "ON CONFLICT DO NOTHING",
            {"ids": list(ids), "bits": [_bits(row) for row in signs]},
        )

    def nearest(self, connection: Connection, signs: NDArray[np.bool_], count: int) -> Ids:
        distance = f"bits OPERATOR({self._pgvector_schema(connection)}.<~>) %(bits)s::bit({INDEXED_WIDTH})"
        connection.exec_driver_sql(
            "SET LOCAL hnsw.ef_search = 1000; SET LOCAL hnsw.iterative_scan = relaxed_order; "
            "SET LOCAL hnsw.max_scan_tuples = 100000; SET LOCAL hnsw.scan_mem_multiplier = 8"
        )
        near = f"SELECT passage_id FROM signs ORDER BY {distance} LIMIT {count:d}"
        sql = f"SELECT string_agg(passage_id::text, ',') FROM ({near}) near"
        return listed_ids(connection.exec_driver_sql(sql, {"bits": _bits(signs)}).scalar())

    def load(self, connection: Connection, table: Table, pieces: Iterable[Rows]) -> None:
        names = ", ".join(f'"{column.name}"' for column in table.columns)
        in_json = [place for place, column in enumerate(table.columns) if isinstance(column.type, JSON)]
        driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        with driver.cursor() as cursor, cursor.copy(f'COPY "{table.name}" ({names}) FROM STDIN') as copy:
            for rows in pieces:
                for row in map(list, rows):
                    for place in in_json:
                        if "\\u" in (row[place] or ""):
                            row[place] = json_text(json.loads(row[place]))
                    copy.write_row(row)

    def last_ids(self, connection: Connection) -> dict[str, int]:
        sql = "SELECT pg_sequence_last_value(pg_get_serial_sequence(quote_ident(%s), %s))"
        found = {name: connection.exec_driver_sql(sql, (name, key)).scalar() for name, key in _numbered()}
        return {name: id for name, id in found.items() if id}

    def finish_load(self, connection: Connection, last_ids: dict[str, int]) -> None:
        for name, key in _numbered():
            if name in last_ids:
                sql = "SELECT setval(pg_get_serial_sequence(quote_ident(%s), %s), %s)"
                connection.exec_driver_sql(sql, (name, key, last_ids[name]))
        # A graph that is built whole and in memory takes a fraction of the time. Parallel workers would
        # need that much shared memory, which a container seldom has.
        graph = connection.exec_driver_sql("SELECT pg_get_indexdef('ix_signs'::regclass)").scalar_one()
        connection.exec_driver_sql(
            "SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL work_mem = '64MB'; "
            "SET LOCAL max_parallel_maintenance_workers = 0; SET LOCAL statement_timeout = 0; "
            f"DROP INDEX ix_signs; INSERT INTO postings {_POSTINGS_OF.format('passages')} ORDER BY 1, 2"
        )
        sql = "SELECT passage_id, data FROM vectors WHERE model = %s ORDER BY passage_id"
        streamed = connection.exec_driver_sql(sql, (INDEXED_MODEL,), execution_options={"yield_per": _BLOCK})
        for rows in streamed.partitions(_BLOCK):
            self.index_vectors(connection, rows)
        connection.exec_driver_sql(f"{graph}; ANALYZE {self._tables()}")

    def damage(self, connection: Connection) -> str | None:
        """PostgreSQL checks its own pages, so this looks only for what a partial restore leaves out."""
        sql = "SELECT name FROM unnest(%(names)s::text[]) name WHERE to_regclass(quote_ident(name)) IS NULL"
        names = [*metadata.tables, "postings", "signs", "ix_signs"]
        missing = connection.exec_driver_sql(sql, {"names": names}).scalar()
        return f"{missing} is missing" if missing else None

    def scrub(self, connection: Connection) -> bool:
        """VACUUM frees the rows' space. VACUUM FULL would rewrite it, but shuts out every reader."""
        connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {self._tables()}")
        return True

    def _tables(self) -> str:
        return ", ".join(f'{self._schema}."{name}"' for name in (*metadata.tables, "postings", "signs"))

    def backups(self) -> list[Path]:
        return []

    def size(self, connection: Connection) -> int:
        sql = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = "
        return int(connection.exec_driver_sql(f"{sql} %s::regnamespace", (self._schema,)).scalar_one())

    def drop(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"DROP SCHEMA {self._schema} CASCADE")

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._pool.release()


class _Insert(postgresql.Insert):
    """PostgreSQL's own takes a constraint's name first, where SQLite's takes the columns."""

    inherit_cache = True

    def on_conflict_do_update(self, index_elements: Any = None, **options: Any) -> Self:  # type: ignore[override]
        return super().on_conflict_do_update(index_elements=index_elements, **options)

    def on_conflict_do_nothing(self, index_elements: Any = None, **options: Any) -> Self:  # type: ignore[override]
        return super().on_conflict_do_nothing(index_elements=index_elements, **options)


def schema_of(store: str) -> str:
    """PostgreSQL would cut a long name short, and so might give two stores one schema."""
    name = f"backstory_{store}".encode()
    if len(name) <= _LONGEST_NAME:
        return name.decode()
    return f"{name[:45].decode(errors='ignore')}_{hashlib.sha256(name).hexdigest()[:16]}"


def _lock_of(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"backstory {name}".encode()).digest()[:7])


def _numbered() -> list[tuple[str, str]]:
    columns = (table.autoincrement_column for table in metadata.sorted_tables)
    return [(column.table.name, column.name) for column in columns if column is not None]


def _columns(rows: Sequence[tuple[int, str]]) -> dict[str, list[Any]]:
    return {"ids": [id for id, _ in rows], "terms": [terms for _, terms in rows]}


def _bits(signs: NDArray[np.bool_]) -> str:
    return f"x{np.packbits(signs).tobytes().hex()}"
