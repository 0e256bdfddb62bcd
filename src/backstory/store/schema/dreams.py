"""What dreams have read, what they propose, and the leases of long jobs."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from backstory.store.schema.base import Instant, metadata, part_of, row_number

observations = Table(
    "observations",
    metadata,
    row_number(),
    part_of("session_id", "sessions", nullable=False),
    part_of("turn_id", "turns", nullable=False, index=True),
    Column("step", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Index("ix_observations_key", "kind", "key"),
    Index("ix_observations_session", "session_id", "kind"),
)

observed_sessions = Table(
    "observed_sessions",
    metadata,
    part_of("session_id", "sessions", primary_key=True),
    Column("step", Text, primary_key=True),
    Column("turns", BigInteger, nullable=False),
)

dreamed_sessions = Table(
    "dreamed_sessions",
    metadata,
    part_of("session_id", "sessions", primary_key=True),
    Column("dreamer", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)

# All that was written up to these revisions has been dreamed, so only what came later is looked at.
dreamers = Table(
    "dreamers",
    metadata,
    Column("dreamer", Text, primary_key=True),
    Column("sessions", BigInteger, nullable=False),
    Column("notes", BigInteger, nullable=False),
)

dreams = Table(
    "dreams",
    metadata,
    row_number(),
    Column("key", Text, nullable=False, unique=True),
    Column("dreamer", Text, nullable=False, index=True),
    Column("owner", Text, nullable=False),
    Column("log", JSON, nullable=False),
    # What counts as dreamed once its changes are settled.
    Column("reach", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

dream_changes = Table(
    "dream_changes",
    metadata,
    row_number(),
    part_of("dream_id", "dreams", nullable=False),
    Column("number", Integer, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("fingerprint", Text, nullable=False),
    Column("proposal", JSON, nullable=False),
    Column("effects", JSON, nullable=False),
    Index("ix_dream_changes_dream", "dream_id", "number"),
)

change_sources = Table(
    "change_sources",
    metadata,
    part_of("change_id", "dream_changes", primary_key=True),
    Column("key", Text, primary_key=True, index=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("until", Instant, nullable=False),
    Column("cancelled", Boolean, nullable=False),
    Column("progress", JSON, nullable=False),
)
