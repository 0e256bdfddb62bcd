"""What migrations do: add a table, fill it, and change a table that others depend on."""

import sqlalchemy as sa
from alembic import op

from backstory.store.schema import REVISION
from faults.next_schema import NEXT

revision, down_revision = NEXT, REVISION


def upgrade() -> None:
    op.create_table("lengths", sa.Column("turn", sa.Text), sa.Column("length", sa.Integer))
    op.execute("INSERT INTO lengths SELECT key, length(text) FROM turns")
    # SQLite changes a column by copying the table and dropping the old one.
    with op.batch_alter_table("sessions", table_kwargs={"sqlite_autoincrement": True}) as sessions:
        sessions.alter_column("title", type_=sa.String(500))
