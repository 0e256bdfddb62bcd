"""The plain baseline: SQLite's FTS5 with the porter stemmer, and any of the question's words."""

import re
import sqlite3
from pathlib import Path

from bench.systems.serve import Adapter, Found, Turn


class System(Adapter):
    def open(self, folder: str) -> None:
        self.database = sqlite3.connect(Path(folder, "bm25.db"))
        self.database.execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS turns "
            "USING fts5(id UNINDEXED, session UNINDEXED, text, tokenize=porter)"
        )
        self.has_sessions = False

    def add(self, turns: list[Turn]) -> None:
        with self.database:
            self.database.executemany("INSERT INTO turns VALUES (:id, :session, :text)", turns)
        self.has_sessions = False

    def search(self, text: str, now: str | None, limit: int) -> list[Found]:
        rows = self.database.execute(
            "SELECT id, session, text FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?",
            (_any_word(text), limit),
        )
        return [Found(id=id, session=session, text=text) for id, session, text in rows]

    def sessions(self, text: str, limit: int) -> list[str]:
        """Each session is one document, as in the published baselines."""
        if not self.has_sessions:
            self.database.executescript("""
                DROP TABLE IF EXISTS temp.sessions;
                CREATE VIRTUAL TABLE temp.sessions USING fts5(session UNINDEXED, text, tokenize=porter);
                INSERT INTO sessions
                SELECT session, group_concat(text, ' ') FROM turns GROUP BY session ORDER BY min(rowid);
            """)
            self.has_sessions = True
        rows = self.database.execute(
            "SELECT session FROM sessions WHERE sessions MATCH ? ORDER BY rank LIMIT ?",
            (_any_word(text), limit),
        )
        return [session for (session,) in rows]

    def version(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def close(self) -> None:
        self.database.close()


def _any_word(text: str) -> str:
    words = dict.fromkeys(re.findall(r"\w+", text.lower()))
    return " OR ".join(f'"{word}"' for word in words) or '""'
