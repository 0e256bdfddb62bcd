"""Values out of clients' records, which follow no schema that we can rely on."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import orjson

from backstory.clients.base import Json
from backstory.model.plain import plain_time

BROKEN = "broken line"
TOO_LONG = "line over the limit of 32 MiB"
MISSHAPEN = "record of an unexpected shape"
UNKNOWN = "unknown record type"

SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError)
"""What reading a record raises when it is not shaped as its client shapes them."""


class UnknownRecordError(Exception):
    """A record's type is neither read nor known as bookkeeping."""


@contextmanager
def counted(skipped: Counter[str]) -> Iterator[None]:
    """Count a record that cannot be read, and go on."""
    try:
        yield
    except UnknownRecordError:
        skipped[UNKNOWN] += 1
    except SHAPE_ERRORS:
        skipped[MISSHAPEN] += 1


def decode(data: bytes | str) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # JavaScript writes half a surrogate pair when it cuts a string, and orjson refuses that.
        text = data.decode("utf-8-sig", "replace") if isinstance(data, bytes) else data
        try:
            return orjson.loads(json.dumps(json.loads(text), ensure_ascii=False).encode("utf-8", "replace"))
        except RecursionError as error:
            raise ValueError("nested too deeply") from error


def string(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def required(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def mapping(value: object) -> Json:
    """Return an object, also one that is written as JSON inside a string; anything else is empty."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = decode(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def integer(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**32 else None


def moment(value: object) -> datetime | None:
    try:
        return plain_time(value)
    except ValueError:
        return None


def texts(content: Any) -> list[str]:
    """Return the text of content that is a string or a list of blocks."""
    if content is None:
        return []
    if isinstance(content, str):
        return [content]
    if not isinstance(content, list):
        raise TypeError("not content")
    blocks = ({"text": block} if isinstance(block, str) else block for block in content)
    return [required(block["text"]) for block in blocks if "text" in block and not block.get("thought")]


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode("utf-8", "replace")).hexdigest()[:24]
