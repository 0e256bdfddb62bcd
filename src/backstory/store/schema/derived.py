"""The search index. It is derived from turns and notes, and can be made again."""

from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from backstory.store.schema.base import RowId, metadata, part_of, row_number

passages = Table(
    "passages",
    metadata,
    row_number(),
    part_of("turn_id", "turns", index=True),
    part_of("note_id", "notes", index=True),
    Column("start", Integer, nullable=False),
    Column("stop", Integer, nullable=False),
    Column("length", Integer, nullable=False),
    Column("traits", Integer, nullable=False),
    Column("terms", Text, nullable=False),
    sqlite_autoincrement=True,
)

failures = Table(
    "failures",
    metadata,
    Column("signature", BigInteger, primary_key=True),
    part_of("turn_id", "turns", primary_key=True, index=True),
)

removed_passages = Table(
    "removed_passages",
    metadata,
    Column("passage_id", RowId, primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
)

terms = Table(
    "terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("passages", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

vectors = Table(
    "vectors",
    metadata,
    part_of("passage_id", "passages", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
