"""Copy a whole store into an empty one, in either kind of database."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Table,
    Text,
    TypeDecorator,
    cast,
    delete,
    func,
    select,
    type_coerce,
)

from backstory.model.errors import InputError, StoreError
from backstory.store.backend import backend_of
from backstory.store.database import Store
from backstory.store.schema import counters, metadata

PIECE = 2000


def copy_store(source: Store, target: Store, on_step: Callable[[str], object] = str) -> dict[str, int]:
    """Copy one snapshot, all of it or nothing, and return how many rows each table has."""
    with source.read() as reading, target.write() as writing:
        _require_empty(writing, target)
        writing.execute(delete(counters))
        counts, last_ids = {}, backend_of(reading).last_ids(reading)
        for table in metadata.sorted_tables:
            on_step(table.name)
            rows = select(*map(_as_kept, table.columns)).order_by(*table.primary_key)
            with reading.execute(rows.execution_options(yield_per=PIECE)) as streamed:
                backend_of(writing).load(writing, table, streamed.partitions())
            counts[table.name], arrived = _count(reading, table), _count(writing, table)
            if arrived != counts[table.name]:
                raise StoreError(
                    f"{arrived:,} of the {counts[table.name]:,} rows of {table.name} reached {target.label}. "
                    "Nothing was copied. Run `backstory doctor`."
                )
            if (id := table.autoincrement_column) is not None and arrived:
                highest = writing.execute(select(func.max(id))).scalar_one()
                last_ids[table.name] = max(last_ids.get(table.name, 0), highest)
        on_step("indexes")
        backend_of(writing).finish_load(writing, last_ids)
    return counts


def _require_empty(connection: Connection, store: Store) -> None:
    for table in metadata.sorted_tables:
        if table is not counters and connection.scalar(select(1).select_from(table).limit(1)):
            raise InputError(
                f"The store at {store.label} is not empty: it has {table.name.replace('_', ' ')}. Nothing "
                "was copied. Name a new store, or merge the two with `backstory export` and `import`."
            )


def _as_kept(column: Column[Any]) -> ColumnElement[Any]:
    """Parsing times and JSON, only to write them again, would be most of the work."""
    if isinstance(column.type, JSON):
        return cast(column, Text)
    if isinstance(column.type, TypeDecorator):
        return type_coerce(column, column.type.impl_instance)
    return column


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
