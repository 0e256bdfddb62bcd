"""The tokens that memory costs: what dreams pay a language model, and what is injected into sessions."""

from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

from pydantic import Field
from sqlalchemy import BigInteger, ColumnElement, Connection, func, select, type_coerce

from backstory.home import data_folder
from backstory.model.shelves import Caps, DaySpend, Spend
from backstory.operations.context import Context, operation
from backstory.store.schema import events

_EPOCH = date(1970, 1, 1)
_MINUTE = 60 * 10**6
_DAY = 24 * 60 * _MINUTE


@operation
def spend(
    context: Context,
    *,
    days: Annotated[int, Field(ge=1, le=366)] = 30,
    utc_offset_minutes: Annotated[int, Field(ge=-1440, le=1440)] = 0,
) -> Spend:
    """List the caller's tokens for each of the last `days`, and the caps on a dream's language model."""
    today = ((context.clock() + timedelta(minutes=utc_offset_minutes)).date() - _EPOCH).days
    day = (type_coerce(events.c.time, BigInteger) + utc_offset_minutes * _MINUTE) // _DAY
    recent = (events.c.owner == context.caller.owner) & (day > today - days)
    with context.store.read() as connection:
        dreamed = _by_day(connection, day, events.c.amount, recent & (events.c.kind == "dream"))
        tokens = events.c.details[("brief", "tokens")].as_float()
        injected = _by_day(connection, day, tokens, recent & (events.c.kind == "injected"))
    listed = (
        DaySpend(_EPOCH + timedelta(one), dreamed.get(one, 0), injected.get(one, 0))
        for one in range(today - days + 1, today + 1)
    )
    return Spend(tuple(listed), _caps(context))


def _by_day(
    connection: Connection, day: ColumnElement[int], tokens: ColumnElement[float], which: ColumnElement[bool]
) -> dict[int, int]:
    rows = select(day.label("day"), tokens.label("tokens")).where(which).subquery()
    totals = connection.execute(select(rows.c.day, func.sum(rows.c.tokens)).group_by(rows.c.day))
    return {int(one): int(total or 0) for one, total in totals}


def _caps(context: Context) -> Caps | None:
    if not (model := context.settings.language_model):
        return None
    from backstory.dream.language.budget import spent_on  # no other operation should pay for importing it

    booked = spent_on(context.clock().astimezone().date(), Path(data_folder()))
    return Caps(model.model or model.provider, model.daily_tokens, model.run_tokens, booked)
