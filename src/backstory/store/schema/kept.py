"""History, notes, events and tombstones: what cannot be made again."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from backstory.store.schema.base import Instant, RowId, metadata, part_of, row_number


def _scope() -> list[Column[Any]]:
    return [
        Column("owner", Text, nullable=False),
        Column("project_id", RowId, ForeignKey("projects.id")),
        Column("agent", Text),
        Column("audience", Text, nullable=False),
        # The store's change counter at the row's last write, so that caches read only what is new.
        Column("revision", BigInteger, nullable=False, index=True),
    ]


def _note_state() -> list[Column[Any]]:
    return [
        Column("kind", Text, nullable=False),
        Column("path", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("author", Text, nullable=False),
        Column("details", JSON, nullable=False),
        Column("valid_from", Instant, nullable=False),
        Column("valid_to", Instant),
        Column("subject", Text),
        Column("expires", Instant),
        Column("recorded", Instant, nullable=False),
    ]


counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

projects = Table("projects", metadata, row_number(), Column("name", Text, nullable=False, unique=True))

aliases = Table(
    "aliases",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    part_of("project_id", "projects", nullable=False, index=True),
)

sessions = Table(
    "sessions",
    metadata,
    row_number(),
    Column("key", Text, nullable=False, unique=True),
    Column("client", Text, nullable=False),
    Column("source_id", Text, nullable=False, index=True),
    *_scope(),
    Column("parent", Text),
    Column("title", Text),
    Column("opening", Text),
    Column("folder", Text),
    Column("worktree", Text),
    Column("branch", Text),
    Column("model", Text),
    Column("interactive", Boolean),
    Column("started", Instant, nullable=False),
    Column("ended", Instant, nullable=False, index=True),
    Column("turns", BigInteger, nullable=False),
    Index("ix_sessions_project", "project_id", "ended"),
    sqlite_autoincrement=True,
)

turns = Table(
    "turns",
    metadata,
    row_number(),
    Column("key", Text, nullable=False, unique=True),
    part_of("session_id", "sessions", nullable=False),
    Column("source_id", Text, nullable=False),
    Column("thread", Text),
    Column("form", Text, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("time", Instant, nullable=False),
    Column("branch", Text),
    Column("model", Text),
    Column("exit_code", BigInteger),
    Column("text", Text, nullable=False),
    Column("output", Text, nullable=False),
    Column("details", JSON(none_as_null=True)),
    Index("ix_turns_order", "session_id", "time"),
    Index("ix_turns_form", "session_id", "form", "time"),
    sqlite_autoincrement=True,
)

turn_files = Table(
    "turn_files",
    metadata,
    part_of("turn_id", "turns", primary_key=True),
    Column("path", Text, primary_key=True),
    # Clients and machines spell one file's folder in many ways, so files are looked up by their last part.
    Column("name", Text, nullable=False, index=True),
)

notes = Table(
    "notes",
    metadata,
    row_number(),
    Column("key", Text, nullable=False, unique=True),
    *_scope(),
    *_note_state(),
    Column("version", Integer, nullable=False),
    Column("standing", Float, nullable=False, default=0.0),
    # Derived from `details`: what is searched after the text.
    Column("grounds", Text, nullable=False, default=""),
    # Derived too, so that a taken path and a repeated text are found without reading every note.
    Column("path_hash", BigInteger, nullable=False, index=True),
    Column("text_hash", BigInteger, nullable=False),
    UniqueConstraint("path", "owner"),
    # Without their later columns SQLite prefers the shelf's index, and reads a project's every note.
    Index("ix_notes_text", "text_hash", "project_id", "kind"),
    Index("ix_notes_subject", "subject", "project_id"),
    Index("ix_notes_shelf", "project_id", "kind", "status", "valid_from"),
    sqlite_autoincrement=True,
)

note_versions = Table(
    "note_versions",
    metadata,
    part_of("note_id", "notes", primary_key=True),
    Column("version", Integer, primary_key=True),
    *_note_state(),
)

links = Table(
    "links",
    metadata,
    row_number(),
    part_of("note_id", "notes", nullable=False, index=True),
    Column("relation", Text, nullable=False),
    Column("target", Text, nullable=False, index=True),
    Column("recorded", Instant, nullable=False),
    Column("retracted", Instant),
)

evidence = Table(
    "evidence",
    metadata,
    part_of("note_id", "notes", primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("reference", Text, primary_key=True, index=True),
    Column("hash", Text),
)

events = Table(
    "events",
    metadata,
    row_number(),
    Column("time", Instant, nullable=False),
    Column("kind", Text, nullable=False, index=True),
    Column("owner", Text, nullable=False),
    Column("session", Text, index=True),
    Column("amount", Float),
    Column("details", JSON, nullable=False),
    Index("ix_events_kind_time", "kind", "time"),
    sqlite_autoincrement=True,
)

event_subjects = Table(
    "event_subjects",
    metadata,
    part_of("event_id", "events", primary_key=True),
    Column("key", Text, primary_key=True, index=True),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("key", Text, primary_key=True),
    Column("time", Instant, nullable=False),
)

sources = Table(
    "sources",
    metadata,
    Column("key", Text, primary_key=True),
    Column("stamp", Text),
    Column("reader", Text, nullable=False),
    Column("bookmark", JSON, nullable=False),
    Column("skipped", JSON, nullable=False),
    Column("time", Instant, nullable=False),
)
