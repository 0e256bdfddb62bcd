"""An export as a file: JSON Lines between a header and a closing record that vouches for them."""

import codecs
import gzip
import hashlib
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import IO, Annotated, Any

import orjson
from pydantic import AfterValidator, TypeAdapter, ValidationError

from backstory.model.errors import InputError
from backstory.model.event_details import checked_event
from backstory.model.export import FORMAT, SIGNATURE, TYPES, EventRecord, Record
from backstory.model.validation import complaint
from backstory.version import __version__

MAX_LINE = 256 * 2**20
_GZIP = b"\x1f\x8b"
_NAMES = {kind: name for name, kind in TYPES.items()}


class DamagedError(ValueError):
    """Says what is wrong with a file. The operation adds which file, and what was done."""


def is_export(path: Path) -> bool:
    """Also by its name, so that one whose beginning is damaged is refused and not read as notes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(200)
    named = path.suffix.lower() in (".gz", ".jsonl")
    return (
        named
        or head.startswith(_GZIP)
        or bool(re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"type"\s*:\s*"backstory', head))
    )


def write_export(path: Path, records: Iterable[Record], now: datetime) -> dict[str, int]:
    """Replace the file in one step, and return how many records of each type it has."""
    counts, checksum = dict.fromkeys(TYPES, 0), hashlib.sha256()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name[:100]}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            packed = path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 6, file) if packed else nullcontext(file) as out:

                def write(fields: dict[str, Any]) -> None:
                    line = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
                    if len(line) >= MAX_LINE:
                        raise InputError(
                            f"{fields.get('id')} is over {MAX_LINE >> 20} MB. Nothing was exported."
                        )
                    checksum.update(line)
                    out.write(line)

                write({"type": SIGNATURE, "format": FORMAT, "written": now, "backstory": __version__})
                for record in records:
                    counts[name := _NAMES[type(record)]] += 1
                    write({"type": name} | {field: getattr(record, field) for field in record.__match_args__})
                write({"type": "end", "counts": counts, "sha256": checksum.hexdigest()})
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return counts


def read_export(file: IO[bytes]) -> Iterator[Record]:
    """Read from the start. Only a reading that ends without an error vouches for what it gave."""
    counts: Counter[str] = Counter()
    checksum, lines = hashlib.sha256(), _lines(file)
    _, line, header = next(lines, (0, b"", {}))
    if header.get("type") != SIGNATURE or not isinstance(header.get("format"), int):
        raise DamagedError("does not begin as a Backstory export does")
    if header["format"] != FORMAT:
        raise DamagedError(
            f"has format {header['format']}, and this version reads {FORMAT}: upgrade Backstory"
        )
    checksum.update(line)
    for number, line, fields in lines:
        name = str(fields.get("type"))
        if name == "end":
            if fields.get("sha256") != checksum.hexdigest():
                raise DamagedError("was changed after it was written: its checksum does not match")
            if fields.get("counts") != {name: counts[name] for name in TYPES} or next(lines, None):
                raise DamagedError("does not hold the records that its closing record counts")
            return
        if name not in TYPES:
            raise DamagedError(f"is damaged: line {number} is of no known type")
        try:
            yield _adapter(name).validate_python(fields)
        except ValidationError as error:
            raise DamagedError(f"is damaged at line {number} ({complaint(error)})") from None
        except OverflowError:
            raise DamagedError(f"is damaged: line {number} has a time out of range") from None
        checksum.update(line)
        counts[name] += 1
    raise DamagedError("is cut short: its closing record is missing")


@cache
def _adapter(name: str) -> TypeAdapter[Record]:
    return TypeAdapter(
        Annotated[EventRecord, AfterValidator(checked_event)] if name == "event" else TYPES[name]
    )


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes, dict[str, Any]]]:
    """Each line as it was written, whatever an editor or git has since done to its ends."""
    file.seek(0)
    packed = file.read(2) == _GZIP
    file.seek(0)
    number = 0
    try:
        with gzip.GzipFile(fileobj=file) if packed else nullcontext(file) as text:
            while line := text.readline(MAX_LINE):
                number += 1
                if len(line) == MAX_LINE:
                    raise DamagedError(f"has a line over the limit of {MAX_LINE >> 20} MB")
                if line := line.removeprefix(codecs.BOM_UTF8).strip():
                    if not isinstance(fields := orjson.loads(line), dict):
                        raise DamagedError(f"is damaged: line {number} is no record")
                    yield number, line + b"\n", fields
    except orjson.JSONDecodeError:
        raise DamagedError(f"is damaged or cut short: line {number} is not JSON in UTF-8") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DamagedError("is damaged or cut short: it cannot be unpacked") from None
