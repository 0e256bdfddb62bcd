"""Home: where each project stands, activity over time, and what memory did."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from starlette.responses import Response

from backstory.model.browsing import Day, Overview
from backstory.web.routes import page
from backstory.web.visits import Visit

_PERIODS = {30: "30 days", 90: "90 days", 364: "Year"}
_MOST_BARS = 90


@dataclass(frozen=True, slots=True)
class Bar:
    first: date
    last: date
    sessions: int
    turns: int


@page("/")
def home(visit: Visit) -> Response:
    days = asked if (asked := visit.query.number("days") or 0) in _PERIODS else min(_PERIODS)
    overview = visit.call("overview", Overview, days=days, utc_offset_minutes=visit.utc_offset_minutes)
    return visit.render(
        "home.html", overview=overview, bars=_bars(overview.days), days=days, periods=_PERIODS
    )


def _bars(days: Sequence[Day]) -> list[Bar]:
    width = 1 if len(days) <= _MOST_BARS else 7
    spans = (days[start : start + width] for start in range(0, len(days), width))
    return [
        Bar(span[0].date, span[-1].date, sum(day.sessions for day in span), sum(day.turns for day in span))
        for span in spans
    ]
