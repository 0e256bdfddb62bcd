"""Plain JSON Lines: a turn on each line, from any program or person."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path

from backstory.clients.base import Batch, Json, Reader
from backstory.clients.lines import Lines, opened, records_ahead
from backstory.clients.log import BATCH_BYTES, BATCH_TURNS
from backstory.clients.records import digest
from backstory.model.errors import InputError
from backstory.model.framing import without_injections
from backstory.model.history import SessionSource, Turn
from backstory.model.plain import plain_fields, plain_name, plain_turn


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """Yield the file's content, and the file as it is on disk."""
    with opened(path) as raw:
        try:
            yield gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw, raw
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path} is cut short or damaged: {error}. Compress it again.") from error


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    with _unpacked(path) as (file, raw):
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise InputError(f"{path} is saved as UTF-16. Save it as UTF-8.")
        file.seek(0)
        lines = Lines(file, bookmark, saved_by_hand=True)
        previous = bookmark.get("previous") if lines.resumed else None
        sessions: dict[SessionSource, list[Turn]] = {}
        count, reported = 0, lines.offset

        def flush() -> Iterator[Batch]:
            nonlocal bookmark
            groups: list[tuple[SessionSource | None, list[Turn]]] = [*sessions.items()] or [(None, [])]
            # Sessions may be interleaved, so the bookmark moves only with the last of them.
            for session, turns in groups[:-1]:
                yield Batch(session, turns, bookmark, position=raw.tell())
            bookmark = lines.bookmark() | {"previous": previous}
            yield Batch(*groups[-1], bookmark, lines.take_skipped(), raw.tell())
            sessions.clear()

        for record in lines:
            try:
                session, turn = _session_and_turn(plain_fields(record), stem, previous)
            except InputError as error:
                lines.skip(str(error).partition(". ")[0].removesuffix("."))
                continue
            previous = digest(turn.source_id)
            sessions.setdefault(session, []).extend([turn] if turn.text.strip() else [])
            count += 1
            if count >= BATCH_TURNS or lines.offset - reported >= BATCH_BYTES:
                yield from flush()
                count, reported = 0, lines.offset
        if lines.offset > reported or not (lines.resumed or reported):
            yield from flush()


def _session_and_turn(fields: Json, stem: str, previous: str | None) -> tuple[SessionSource, Turn]:
    session, turn = plain_turn(fields)
    if turn.time is None and plain_name(fields, "id") is None:
        # Only what came before tells one "yes" from the next.
        turn = replace(turn, source_id=digest(previous, turn.source_id))
    source = SessionSource(
        "plain", session or stem, plain_name(fields, "folder"), project=plain_name(fields, "project")
    )
    return source, replace(turn, text=without_injections(turn.text))


def _recognises(path: Path) -> bool:
    try:
        with _unpacked(path) as (file, _):
            for record in records_ahead(file, 50):
                if "projectHash" in record:
                    return False  # Gemini CLI's header; its messages would pass for plain turns
                if isinstance(plain_fields(record).get("text"), str):
                    return True
            return False
    except InputError:
        return False


READER = Reader(1, lambda machine: (), _recognises, _read)
