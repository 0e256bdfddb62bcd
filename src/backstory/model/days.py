"""A day that is given as the end of a time counts whole, through every door."""

import re
from datetime import date, datetime

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def whole_day(given: date | str | None) -> datetime | str | None:
    """Return the last moment of a day. Anything else is left for the operation to check."""
    if given is None or isinstance(given, datetime):
        return given
    day = given.isoformat() if isinstance(given, date) else given
    return f"{day}T23:59:59.999999" if _DAY.fullmatch(str(day)) else day
