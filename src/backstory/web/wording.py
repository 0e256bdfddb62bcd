"""Times, numbers and names as the pages say them."""

import re
from datetime import datetime, timedelta

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from backstory.model.themes import COUNTED
from backstory.model.wording import count, shortened, unmarked

_FIRST_BULLET, _BULLET = re.compile(r"(\A|:\n+) *[-*] "), re.compile(r"\n *[-*] ")
_DRAWN_LINES = re.compile("[\u2500-\u257f]+")
_OCCASIONS = {
    "start": "Brief",
    "prompt": "Recall for a prompt",
    "command": "Known fix",
    "subagent": "Subagent's brief",
}


def _local(context: Context, time: datetime) -> datetime:
    try:
        return time.astimezone(context["visit"].zone)
    except (OverflowError, ValueError, OSError):  # the first and the last day of the calendar
        return time


@pass_context
def day(context: Context, time: datetime) -> str:
    local = _local(context, time)
    return f"{local.day} {local:%b %Y}"


@pass_context
def clock(context: Context, time: datetime) -> str:
    return f"{_local(context, time):%H:%M}"


@pass_context
def moment(context: Context, time: datetime) -> str:
    return f"{day(context, time)}, {clock(context, time)}"


@pass_context
def ago(context: Context, time: datetime) -> Markup:
    passed = context["visit"].now - time
    if not timedelta(minutes=-1) < passed < timedelta(days=30):
        said = day(context, time)
    else:
        said = f"{span(passed)} ago" if passed >= timedelta(minutes=1) else "just now"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        time.isoformat(timespec="seconds"), moment(context, time), said
    )


def span(length: timedelta) -> str:
    minutes = max(1, int(length.total_seconds() // 60))
    if minutes < 24 * 60:
        return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h"
    return count(length.days, "day")


def number(amount: float) -> str:
    return f"{amount:,.0f}"


def short(amount: float) -> str:
    """12,345 as 12.3k."""
    if amount < 10_000:
        return number(amount)
    scale, unit = (1e3, "k") if amount < 999_950 else (1e6, "M")
    return f"{amount / scale:.1f}".removesuffix(".0") + unit


def times(amount: int) -> str:
    return "once" if amount == 1 else count(amount, "time")


def gist(text: str, most: int = 160) -> str:
    """Markdown on one line, without its marks or the lines of a tree. Dots part a list's items."""
    listed = _BULLET.sub(" · ", _FIRST_BULLET.sub(r"\1", unmarked(text[: most * 8])))
    return shortened(_DRAWN_LINES.sub(" ", listed), most)


def uncounted(summary: str) -> str:
    """A theme's summary, for a card that shows the sessions and projects itself."""
    return COUNTED.sub("", summary).rstrip()


def occasion(moment: str) -> str:
    """What an injection was, by the moment of its hook."""
    return _OCCASIONS.get(moment, moment.capitalize())
