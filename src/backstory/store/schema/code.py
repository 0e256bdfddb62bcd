"""The map of each checkout. It is derived from the repository, and only its owner's calls read it."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text, UniqueConstraint

from backstory.store.schema.base import Instant, metadata, part_of, row_number

surveys = Table(
    "surveys",
    metadata,
    row_number(),
    part_of("project_id", "projects", nullable=False, index=True),
    Column("owner", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("linked", Boolean, nullable=False),
    Column("present", Boolean, nullable=False),
    Column("stamp", Text, nullable=False),
    Column("time", Instant, nullable=False),
    Column("head", Text),
    Column("branch", Text),
    Column("branches", JSON, nullable=False),
    Column("commits", JSON, nullable=False),
    UniqueConstraint("owner", "folder"),
)

# A `history` lists [seconds since 1970, hash or null, whether that is a commit's time], the oldest first.
code_files = Table(
    "code_files",
    metadata,
    part_of("survey_id", "surveys", primary_key=True),
    Column("path", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("signature", Text, nullable=False),
    Column("hash", Text),
    Column("moved_to", Text),
    Column("changed", Instant),
    Column("purpose", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("outline", JSON, nullable=False),
    Column("history", JSON, nullable=False),
    Index("ix_code_files_name", "name", "survey_id"),
)

code_symbols = Table(
    "code_symbols",
    metadata,
    part_of("survey_id", "surveys", primary_key=True),
    Column("path", Text, primary_key=True),
    Column("full_name", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("history", JSON, nullable=False),
    Index("ix_code_symbols_name", "name", "survey_id"),
)
