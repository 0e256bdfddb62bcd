"""A server's keys, its audit log and its receipts. None of them holds users' text."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Table, Text

from backstory.store.schema.base import Instant, metadata, row_number

# Only the default store's rows count: they name all the others.
keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("stores", JSON, nullable=False),
    Column("role", Text),
    Column("any_role", Boolean, nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("admin", Boolean, nullable=False),
    Column("created", Instant, nullable=False),
    Column("expires", Instant),
    Column("revoked", Instant),
)

audit = Table(
    "audit",
    metadata,
    row_number(),
    Column("time", Instant, nullable=False, index=True),
    Column("key", Text),
    Column("owner", Text, nullable=False),
    Column("role", Text),
    Column("operation", Text, nullable=False),
    Column("ids", JSON, nullable=False),
    Column("more", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

# The scope of the note that a tombstone stands for, unless everybody could see that note.
private_tombstones = Table(
    "private_tombstones",
    metadata,
    Column("key", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("agent", Text),
    Column("audience", Text, nullable=False),
)

receipts = Table(
    "receipts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("time", Instant, nullable=False, index=True),
    # JSON of ids and counts. NULL until it is known.
    Column("reply", Text),
)
