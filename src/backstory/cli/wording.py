"""Counts, times, sizes and paths as people read them."""

from datetime import datetime
from pathlib import Path

from backstory.cli.terminal import harmless
from backstory.model.results import Status
from backstory.model.wording import count, shortened


def totals(status: Status) -> str:
    sessions = count(sum(status.sessions.values()), "session")
    return f"{sessions} and {count(status.turns, 'turn')} in {count(status.projects, 'project')}"


def moment(time: datetime, form: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return time.astimezone().strftime(form)
    except (ValueError, OverflowError, OSError):  # the platform knows no local time for that year
        return time.strftime(form)


def day(time: datetime) -> str:
    return moment(time, "%Y-%m-%d")


def size(number: int) -> str:
    from rich.filesize import decimal

    return decimal(number)


def short_path(path: Path | str) -> str:
    path = Path(path)
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def one_line(text: str, longest: int = 200) -> str:
    return shortened(harmless(text[: longest * 4]), longest)
