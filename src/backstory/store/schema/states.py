"""What agent frameworks need to resume a session. It is neither searched nor redacted."""

from sqlalchemy import Column, LargeBinary, Table, Text

from backstory.store.schema.base import Instant, metadata, part_of

states = Table(
    "states",
    metadata,
    part_of("session_id", "sessions", primary_key=True),
    Column("name", Text, primary_key=True),
    # Before the value, so that SQLite reads it without walking a long value's pages.
    Column("time", Instant, nullable=False),
    Column("value", LargeBinary, nullable=False),
)
