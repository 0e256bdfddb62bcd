"""What a store holds and whether it is sound, read from its file without the product's help."""

import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from backstory.home import data_folder
from faults import expect

_MUST_FIND_NOTHING = {
    "a row without its parent": "PRAGMA foreign_key_check",
    "a turn without a passage": "SELECT id FROM turns EXCEPT SELECT turn_id FROM passages",
    "a note without a passage": "SELECT id FROM notes EXCEPT SELECT note_id FROM passages",
    "a doubled passage": "SELECT 1 FROM passages GROUP BY turn_id, note_id, start, stop HAVING count(*) > 1",
    "a doubled turn": "SELECT 1 FROM turns GROUP BY session_id, source_id HAVING count(*) > 1",
    "a miscounted session": """
        SELECT id FROM sessions WHERE turns != (SELECT count(*) FROM turns WHERE session_id = sessions.id)""",
    "a note without its version": """
        SELECT id, version, text FROM notes EXCEPT SELECT note_id, version, text FROM note_versions""",
    "an embedded passage without a vector": """
        SELECT id FROM passages WHERE id <= (SELECT value FROM counters WHERE name LIKE 'embedded:%')
        EXCEPT SELECT passage_id FROM vectors""",
}


def store_file() -> Path:
    return Path(data_folder(), "backstory.db")


def rows(sql: str, file: Path | None = None) -> list[Any]:
    with closing(sqlite3.connect(file or store_file())) as database:
        return database.execute(sql).fetchall()


def require_sound(file: Path | None = None) -> None:
    with closing(sqlite3.connect(file or store_file())) as database:
        ask = database.execute
        ask("BEGIN")
        expect((verdict := ask("PRAGMA integrity_check").fetchall()) == [("ok",)], f"Damaged: {verdict}")
        for fault, sql in _MUST_FIND_NOTHING.items():
            expect(not ask(sql).fetchone(), f"The store has {fault}.")
        held = {(term, id) for id, terms in ask("SELECT id, terms FROM passages") for term in terms.split()}
        expect(held == set(ask("SELECT term, doc FROM word_postings")), "The word index is out of step.")
        counted = dict(ask("SELECT term, passages FROM terms"))
        expect(counted == Counter(term for term, _ in held), "The counts of terms are out of step.")


def contents(file: Path | None = None) -> Counter[tuple[Any, ...]]:
    """Without what differs between two runs: random ids and times."""
    queries = (
        "SELECT 'turn', key, text, output FROM turns",
        "SELECT 'note', kind, status, version, text, round(standing, 2) FROM notes",
        "SELECT 'link', relation, retracted IS NULL FROM links",
        "SELECT 'event', kind FROM events WHERE kind IN ('outcome', 'wrap-up')",
    )
    return Counter(row for sql in queries for row in rows(sql, file))


def require_same(found: Counter[Any], wanted: Counter[Any]) -> None:
    lost, extra = [*(wanted - found)], [*(found - wanted)]
    expect(found == wanted, f"{len(lost)} lost, such as {lost[:2]}; {len(extra)} extra, such as {extra[:2]}")
