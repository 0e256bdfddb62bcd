"""History, versioned notes, links, events, tombstones and the search index."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Ordered by bytes, as in SQLite, whatever the database's own language.
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("key", TEXT),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("role", TEXT),
        sa.Column("operation", TEXT, nullable=False),
        sa.Column("ids", sa.JSON(), nullable=False),
        sa.Column("more", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_time", "audit", ["time"])
    op.create_table(
        "counters",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "dreamers",
        sa.Column("dreamer", TEXT, nullable=False),
        sa.Column("sessions", sa.BigInteger(), nullable=False),
        sa.Column("notes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("dreamer"),
    )
    op.create_table(
        "dreams",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("dreamer", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("log", sa.JSON(), nullable=False),
        sa.Column("reach", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_dreams_dreamer", "dreams", ["dreamer"])
    op.create_table(
        "events",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("session", TEXT),
        sa.Column("amount", sa.Float()),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_kind", "events", ["kind"])
    op.create_index("ix_events_kind_time", "events", ["kind", "time"])
    op.create_index("ix_events_session", "events", ["session"])
    op.create_table(
        "jobs",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("holder", TEXT, nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("cancelled", sa.Boolean(), nullable=False),
        sa.Column("progress", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "keys",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("stores", sa.JSON(), nullable=False),
        sa.Column("role", TEXT),
        sa.Column("any_role", sa.Boolean(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.BigInteger()),
        sa.Column("revoked", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "oauth_clients",
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("registration", sa.JSON(), nullable=False),
        sa.Column("waiting_since", sa.BigInteger()),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_index("ix_oauth_clients_waiting_since", "oauth_clients", ["waiting_since"])
    op.create_table(
        "oauth_tokens",
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("sign_in", TEXT, nullable=False),
        sa.Column("client", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("expires", sa.BigInteger(), nullable=False),
        sa.Column("spent", sa.BigInteger()),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("hash"),
    )
    op.create_index("ix_oauth_tokens_expires", "oauth_tokens", ["expires"])
    op.create_index("ix_oauth_tokens_sign_in", "oauth_tokens", ["sign_in"])
    op.create_table(
        "private_tombstones",
        sa.Column("key", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("agent", TEXT),
        sa.Column("audience", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "projects",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "receipts",
        sa.Column("key", TEXT, nullable=False),
        sa.Column("fingerprint", TEXT, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("reply", TEXT),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_receipts_time", "receipts", ["time"])
    op.create_table(
        "removed_passages",
        sa.Column("passage_id", ROW_ID, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("passage_id"),
    )
    op.create_index("ix_removed_passages_revision", "removed_passages", ["revision"])
    op.create_table(
        "sources",
        sa.Column("key", TEXT, nullable=False),
        sa.Column("stamp", TEXT),
        sa.Column("reader", TEXT, nullable=False),
        sa.Column("bookmark", sa.JSON(), nullable=False),
        sa.Column("skipped", sa.JSON(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "terms",
        sa.Column("term", TEXT, nullable=False),
        sa.Column("passages", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("term"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "tombstones",
        sa.Column("key", TEXT, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "aliases",
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.Column("project_id", ROW_ID, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("kind", "value"),
    )
    op.create_index("ix_aliases_project_id", "aliases", ["project_id"])
    op.create_table(
        "dream_changes",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("dream_id", ROW_ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("fingerprint", TEXT, nullable=False),
        sa.Column("proposal", sa.JSON(), nullable=False),
        sa.Column("effects", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["dream_id"], ["dreams.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_dream_changes_dream", "dream_changes", ["dream_id", "number"])
    op.create_index("ix_dream_changes_state", "dream_changes", ["state"])
    op.create_table(
        "event_subjects",
        sa.Column("event_id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("event_id", "key"),
    )
    op.create_index("ix_event_subjects_key", "event_subjects", ["key"])
    op.create_table(
        "notes",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("project_id", ROW_ID),
        sa.Column("agent", TEXT),
        sa.Column("audience", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("author", TEXT, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("valid_from", sa.BigInteger(), nullable=False),
        sa.Column("valid_to", sa.BigInteger()),
        sa.Column("subject", TEXT),
        sa.Column("expires", sa.BigInteger()),
        sa.Column("recorded", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("standing", sa.Float(), nullable=False),
        sa.Column("grounds", TEXT, nullable=False),
        sa.Column("path_hash", sa.BigInteger(), nullable=False),
        sa.Column("text_hash", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"],
            ["projects.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sa.UniqueConstraint("path", "owner"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_notes_path_hash", "notes", ["path_hash"])
    op.create_index("ix_notes_revision", "notes", ["revision"])
    op.create_index("ix_notes_shelf", "notes", ["project_id", "kind", "status", "valid_from"])
    op.create_index("ix_notes_subject", "notes", ["subject", "project_id"])
    op.create_index("ix_notes_text", "notes", ["text_hash", "project_id", "kind"])
    op.create_table(
        "sessions",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("client", TEXT, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("project_id", ROW_ID),
        sa.Column("agent", TEXT),
        sa.Column("audience", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("parent", TEXT),
        sa.Column("title", TEXT),
        sa.Column("opening", TEXT),
        sa.Column("folder", TEXT),
        sa.Column("worktree", TEXT),
        sa.Column("branch", TEXT),
        sa.Column("model", TEXT),
        sa.Column("interactive", sa.Boolean()),
        sa.Column("started", sa.BigInteger(), nullable=False),
        sa.Column("ended", sa.BigInteger(), nullable=False),
        sa.Column("turns", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"],
            ["projects.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sessions_ended", "sessions", ["ended"])
    op.create_index("ix_sessions_project", "sessions", ["project_id", "ended"])
    op.create_index("ix_sessions_revision", "sessions", ["revision"])
    op.create_index("ix_sessions_source_id", "sessions", ["source_id"])
    op.create_table(
        "surveys",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("project_id", ROW_ID, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("folder", TEXT, nullable=False),
        sa.Column("linked", sa.Boolean(), nullable=False),
        sa.Column("present", sa.Boolean(), nullable=False),
        sa.Column("stamp", TEXT, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("head", TEXT),
        sa.Column("branch", TEXT),
        sa.Column("branches", sa.JSON(), nullable=False),
        sa.Column("commits", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "folder"),
    )
    op.create_index("ix_surveys_project_id", "surveys", ["project_id"])
    op.create_table(
        "change_sources",
        sa.Column("change_id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["change_id"], ["dream_changes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("change_id", "key"),
    )
    op.create_index("ix_change_sources_key", "change_sources", ["key"])
    op.create_table(
        "code_files",
        sa.Column("survey_id", ROW_ID, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("signature", TEXT, nullable=False),
        sa.Column("hash", TEXT),
        sa.Column("moved_to", TEXT),
        sa.Column("changed", sa.BigInteger()),
        sa.Column("purpose", TEXT, nullable=False),
        sa.Column("terms", TEXT, nullable=False),
        sa.Column("outline", sa.JSON(), nullable=False),
        sa.Column("history", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["survey_id"], ["surveys.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("survey_id", "path"),
    )
    op.create_index("ix_code_files_name", "code_files", ["name", "survey_id"])
    op.create_table(
        "code_symbols",
        sa.Column("survey_id", ROW_ID, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("full_name", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("history", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["survey_id"], ["surveys.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("survey_id", "path", "full_name"),
    )
    op.create_index("ix_code_symbols_name", "code_symbols", ["name", "survey_id"])
    op.create_table(
        "dreamed_sessions",
        sa.Column("session_id", ROW_ID, nullable=False),
        sa.Column("dreamer", TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "dreamer"),
    )
    op.create_table(
        "evidence",
        sa.Column("note_id", ROW_ID, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=False),
        sa.Column("hash", TEXT),
        sa.ForeignKeyConstraint(["note_id"], ["notes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("note_id", "kind", "reference"),
    )
    op.create_index("ix_evidence_reference", "evidence", ["reference"])
    op.create_table(
        "links",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("note_id", ROW_ID, nullable=False),
        sa.Column("relation", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("recorded", sa.BigInteger(), nullable=False),
        sa.Column("retracted", sa.BigInteger()),
        sa.ForeignKeyConstraint(["note_id"], ["notes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_links_note_id", "links", ["note_id"])
    op.create_index("ix_links_target", "links", ["target"])
    op.create_table(
        "note_versions",
        sa.Column("note_id", ROW_ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("author", TEXT, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("valid_from", sa.BigInteger(), nullable=False),
        sa.Column("valid_to", sa.BigInteger()),
        sa.Column("subject", TEXT),
        sa.Column("expires", sa.BigInteger()),
        sa.Column("recorded", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["note_id"], ["notes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("note_id", "version"),
    )
    op.create_table(
        "observed_sessions",
        sa.Column("session_id", ROW_ID, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("turns", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "step"),
    )
    op.create_table(
        "states",
        sa.Column("session_id", ROW_ID, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "name"),
    )
    op.create_table(
        "turns",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("session_id", ROW_ID, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("thread", TEXT),
        sa.Column("form", TEXT, nullable=False),
        sa.Column("speaker", TEXT, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("branch", TEXT),
        sa.Column("model", TEXT),
        sa.Column("exit_code", sa.BigInteger()),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("output", TEXT, nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_turns_form", "turns", ["session_id", "form", "time"])
    op.create_index("ix_turns_order", "turns", ["session_id", "time"])
    op.create_table(
        "failures",
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("turn_id", ROW_ID, nullable=False),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("signature", "turn_id"),
    )
    op.create_index("ix_failures_turn_id", "failures", ["turn_id"])
    op.create_table(
        "observations",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("session_id", ROW_ID, nullable=False),
        sa.Column("turn_id", ROW_ID, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_observations_key", "observations", ["kind", "key"])
    op.create_index("ix_observations_session", "observations", ["session_id", "kind"])
    op.create_index("ix_observations_turn_id", "observations", ["turn_id"])
    op.create_table(
        "passages",
        sa.Column("id", ROW_ID, nullable=False),
        sa.Column("turn_id", ROW_ID),
        sa.Column("note_id", ROW_ID),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("traits", sa.Integer(), nullable=False),
        sa.Column("terms", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["note_id"], ["notes.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_passages_note_id", "passages", ["note_id"])
    op.create_index("ix_passages_turn_id", "passages", ["turn_id"])
    op.create_table(
        "turn_files",
        sa.Column("turn_id", ROW_ID, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["turn_id"], ["turns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("turn_id", "path"),
    )
    op.create_index("ix_turn_files_name", "turn_files", ["name"])
    op.create_table(
        "vectors",
        sa.Column("passage_id", ROW_ID, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["passage_id"], ["passages.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("passage_id", "model"),
    )
    if op.get_bind().dialect.name == "sqlite":
        _sqlite_indexes()
    else:
        _postgres_indexes()


def _postgres_indexes() -> None:
    op.execute(
        'CREATE TABLE postings (term text COLLATE "C", block integer, ids integer[] NOT NULL, '
        "PRIMARY KEY (term, block))"
    )
    op.execute(
        "CREATE TABLE signs (passage_id bigint PRIMARY KEY REFERENCES passages ON DELETE CASCADE, "
        "bits bit(256) NOT NULL)"
    )
    where = sa.text("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'")
    op.execute(
        f"CREATE INDEX ix_signs ON signs USING hnsw (bits {op.get_bind().scalar(where)}.bit_hamming_ops)"
    )


def _sqlite_indexes() -> None:
    # Terms are cut in Python, so the tokenizer only has to split them at spaces.
    op.execute(
        "CREATE VIRTUAL TABLE words USING fts5(terms, content=passages, content_rowid=id, columnsize=0, "
        "tokenize=\"ascii tokenchars '_-./'\")"
    )
    op.execute("CREATE VIRTUAL TABLE word_postings USING fts5vocab(words, instance)")
