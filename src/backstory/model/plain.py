"""Turns as a program or a person writes them down: mappings with id, session, time, speaker and text."""

import hashlib
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime

from backstory.model.dates import LONGEST_TIME, spelled_time
from backstory.model.errors import InputError
from backstory.model.history import USER, Form, Turn

_AGENTS = frozenset({"assistant", "agent", "ai", "model", "bot"})
_SPELLINGS = {"role": "speaker", "content": "text", "timestamp": "time", "session_id": "session"}
_EPOCH = re.compile(r"\d{9,}(\.\d+)?")
_MILLISECONDS_FROM = 1e11  # as seconds, this would be the year 5138


def plain_fields(fields: Mapping[str, object]) -> dict[str, object]:
    """Return the fields that have a value, under their usual names."""
    given = {str(key).strip().lower(): value for key, value in fields.items() if value is not None}
    return {usual: given[other] for other, usual in _SPELLINGS.items() if other in given} | given


def plain_turn(fields: Mapping[str, object]) -> tuple[str | None, Turn]:
    """Return the id of the session, if one is named, and the turn."""
    if not isinstance(fields, Mapping):
        raise InputError(f"A turn must be a mapping with a `text` field, not {type(fields).__name__}.")
    given = plain_fields(fields)
    text = given.get("text")
    if not isinstance(text, str):
        raise InputError("A turn needs `text` (or `content`), as a string.")
    session = plain_name(given, "session")
    speaker = plain_name(given, "speaker") or USER
    time = plain_time(given.get("time"))
    source_id = plain_name(given, "id")
    if source_id is None:
        said = f"{time.astimezone(UTC) if time else ''}\0{speaker}\0{text}"
        source_id = hashlib.sha256(said.encode("utf-8", "replace")).hexdigest()[:20]
    return session, Turn(source_id, _form(speaker), speaker, text, time)


def plain_name(given: Mapping[str, object], field: str) -> str | None:
    value = given.get(field)
    if value is None or value == "":
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"`{field}` must be a string or a whole number, not {type(value).__name__}.")
    return str(value)


def plain_time(value: object) -> datetime | None:
    if isinstance(value, str):
        value = value.strip()
    if value is None or value == "":
        return None
    try:
        time = _time(value)
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        time.astimezone(UTC)  # raises for an offset or a year that cannot be stored
    except InputError:
        raise
    except (ValueError, ArithmeticError, OSError) as error:
        raise InputError("`time` is not a date. Write it like 2024-02-01T09:30:00Z.") from error
    return time


def _form(speaker: str) -> Form:
    name = speaker.strip().lower()
    if name in _AGENTS:
        return "reply"
    return "tool" if name == "system" or name.startswith(("tool", "function")) else "prompt"


def _time(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    if isinstance(value, str) and _EPOCH.fullmatch(value):
        value = float(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return datetime.fromtimestamp(value / 1000 if value >= _MILLISECONDS_FROM else value, UTC)
    if not isinstance(value, str) or len(value) > LONGEST_TIME:
        raise ValueError(value)
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        return spelled_time(value, "`time`")
