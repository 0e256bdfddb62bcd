"""The one clause that says what a caller may see."""

from sqlalchemy import ColumnElement, Table, and_, func, or_

from backstory.model.scopes import Caller


def visible(table: Table, caller: Caller) -> ColumnElement[bool]:
    """For `sessions`, whose scope their turns share, and for `notes`. Never NULL, so it can be negated."""
    if caller.is_user:
        # Two owners' programs may each have a user of one name.
        whose = (table.c.owner == caller.owner, table.c.agent.is_not(None), table.c.agent == caller.agent)
        own = and_(table.c.audience == "agent", *whose)
        return own | (table.c.audience == "store") if caller.reads_shared else own
    return or_(
        table.c.audience == "store",
        and_(table.c.audience == "owner", table.c.owner == caller.owner),
        and_(table.c.audience == "agent", func.coalesce(table.c.agent, "") == (caller.agent or "")),
    )


def within_reach(table: Table, caller: Caller) -> ColumnElement[bool]:
    """For an export or a wholesale erasure, in which a caller with no role stands for all of their roles."""
    return (
        visible(table, caller) if caller.agent else visible(table, caller) | (table.c.owner == caller.owner)
    )
