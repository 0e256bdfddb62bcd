"""What a server's built-in OAuth keeps. As with the keys, only the default store's rows count."""

from sqlalchemy import JSON, Boolean, Column, Table, Text

from backstory.store.schema.base import Instant, metadata

oauth_clients = Table(
    "oauth_clients",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("registration", JSON, nullable=False),
    # NULL once somebody has let it in.
    Column("waiting_since", Instant, index=True),
)

oauth_tokens = Table(
    "oauth_tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("sign_in", Text, nullable=False, index=True),
    Column("client", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("expires", Instant, nullable=False, index=True),
    Column("spent", Instant),
    # Of a code: its PKCE challenge and its redirect.
    Column("terms", JSON, nullable=False),
)
