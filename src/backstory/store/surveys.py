"""Keep and read the maps of checkouts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, delete, func, insert, select, update

from backstory.model.code import MOST_COMMITS, ON_BRANCH, Branch, Round, SurveyedFile
from backstory.model.scopes import Caller
from backstory.store.database import each_in
from backstory.store.schema import links, notes, sessions, turns
from backstory.store.schema.code import code_files, code_symbols, surveys
from backstory.store.upserts import upsert
from backstory.store.visibility import within_reach

AnyRow = Row[*tuple[Any, ...]]
History = list[list[Any]]

LONGEST_HISTORY = 60
_LATEST_SESSIONS, _MOST_BRANCHES = 200, 200
_PRESENT = (
    select(surveys.c.id, surveys.c.project_id, surveys.c.folder, surveys.c.branch)
    .where(surveys.c.owner == bindparam("owner"), surveys.c.present)
    .order_by(surveys.c.linked.desc(), surveys.c.time, surveys.c.id)
)


def in_view(connection: Connection, owner: str, folder: str | None) -> dict[int, AnyRow]:
    """Return a survey for each project: that of the asker's folder, or else of its latest main checkout."""
    rows = connection.execute(_PRESENT, {"owner": owner}).all()
    return {row.project_id: row for row in sorted(rows, key=lambda row: row.folder == folder)}


def at(owner: str, folder: str) -> ColumnElement[bool]:
    return (surveys.c.owner == owner) & (surveys.c.folder == folder)


def begin(
    connection: Connection, owner: str, folder: str, project_id: int, linked: bool, now: datetime
) -> int:
    """Return the id of the folder's survey. A folder that has come to hold another project starts anew."""
    connection.execute(delete(surveys).where(at(owner, folder), surveys.c.project_id != project_id))
    empty = {"stamp": "", "time": now, "branches": {}, "commits": [], "present": True}
    new = upsert(connection, surveys).values(owner=owner, folder=folder, project_id=project_id, linked=linked)
    connection.execute(new.values(empty).on_conflict_do_nothing())
    id: int = connection.execute(select(surveys.c.id).where(at(owner, folder))).scalar_one()
    return id


def end(connection: Connection, id: int, ending: Round, now: datetime) -> None:
    before = connection.execute(select(surveys.c.commits, surveys.c.time).where(surveys.c.id == id)).one()
    commits = {**ending.commits, **dict(before.commits)}
    if dropped := set(ending.dropped):
        commits = {commit: [path for path in its if path not in dropped] for commit, its in commits.items()}
        _remove(connection, id, dropped)
    branches = {
        name: asdict(one) | {"since": one.since and one.since.timestamp()}
        for name, one in ending.branches.items()
    }
    connection.execute(
        update(surveys)
        .where(surveys.c.id == id)
        .values(
            present=True,
            stamp=ending.stamp,
            time=now if ending.stamp else before.time,
            head=ending.head,
            branch=ending.branch,
            branches=branches,
            commits=list(commits.items())[:MOST_COMMITS],
        )
    )


def branches_of(connection: Connection, id: int) -> dict[str, Branch]:
    stored = connection.scalar(select(surveys.c.branches).where(surveys.c.id == id)) or {}
    return {
        name: Branch(**one | {"since": one["since"] and datetime.fromtimestamp(one["since"], UTC)})
        for name, one in stored.items()
    }


def branches_worked_on(connection: Connection, caller: Caller, project_id: int) -> list[str]:
    its = (sessions.c.project_id == project_id, within_reach(sessions, caller))
    latest = select(sessions.c.id).where(*its).order_by(sessions.c.ended.desc()).limit(_LATEST_SESSIONS)
    queries = [
        select(links.c.target)
        .join_from(notes, links)
        .where(notes.c.project_id == project_id, within_reach(notes, caller), links.c.relation == ON_BRANCH)
        .distinct(),
        select(sessions.c.branch)
        .where(*its)
        .group_by(sessions.c.branch)
        .order_by(func.max(sessions.c.ended).desc()),
        # A session can pass through several.
        select(turns.c.branch)
        .where(turns.c.session_id.in_(latest), turns.c.form.in_(["prompt", "edit", "commit"]))
        .distinct(),
    ]
    names = (name for query in queries for name in connection.scalars(query.limit(_MOST_BRANCHES)) if name)
    return list(dict.fromkeys(names))


def rows_with(
    connection: Connection, table: Table, id: int, column: str, values: Collection[str]
) -> list[AnyRow]:
    """Of `code_files` or `code_symbols`, without what only the map needs."""
    columns = [one for one in table.c if one.name not in ("purpose", "terms", "outline")]
    query = select(*columns).where(table.c.survey_id == id).order_by(*table.primary_key)
    return [
        row for which in each_in(table.c[column], values) for row in connection.execute(query.where(which))
    ]


def put_files(connection: Connection, id: int, files: Sequence[tuple[SurveyedFile, str]]) -> None:
    """Store files, each with its terms, and add their versions to what is known."""
    fresh = {file.path: (file, terms) for file, terms in files}
    stored = {row.path: row for row in rows_with(connection, code_files, id, "path", fresh)}
    for path, row in stored.items():
        if row.signature and row.signature == fresh[path][0].signature:  # another process was quicker
            del fresh[path]
    symbols: dict[str, dict[str, History]] = {path: {} for path in fresh}
    for row in rows_with(connection, code_symbols, id, "path", fresh):
        symbols[row.path][row.full_name] = row.history
    _remove(connection, id, fresh)
    file_rows, symbol_rows = [], []
    for path, (file, terms) in fresh.items():
        history, its = _extended(stored[path].history if path in stored else [], symbols[path], file)
        file_rows.append(
            {
                "path": path,
                "name": path.rpartition("/")[2],
                "signature": file.signature,
                "hash": file.versions[-1].hash,
                "moved_to": file.moved_to,
                "changed": datetime.fromtimestamp(history[-1][0], UTC) if history[-1][0] > 0 else None,
                "purpose": file.purpose,
                "terms": terms,
                "outline": [[one.name, one.line, one.lines] for one in file.symbols],
                "history": history,
            }
        )
        symbol_rows += [
            {"path": path, "full_name": name, "name": name.rpartition(".")[2], "history": entries}
            for name, entries in its.items()
        ]
    for table, rows in ((code_files, file_rows), (code_symbols, symbol_rows)):
        if rows:
            connection.execute(insert(table), [row | {"survey_id": id} for row in rows])


def _extended(
    history: History, symbols: dict[str, History], file: SurveyedFile
) -> tuple[History, dict[str, History]]:
    for version in file.versions:
        entry = [
            max(version.time.timestamp(), history[-1][0] if history else 0),
            version.hash,
            version.committed,
        ]
        _add(history, entry)
        if version.symbols is not None or version.hash is None:
            hashes = version.symbols or {}
            for name in {*symbols, *hashes}:
                _add(symbols.setdefault(name, []), [entry[0], hashes.get(name), entry[2]])
    is_unread = file.versions[-1].symbols is None and file.versions[-1].hash
    return history, {} if is_unread else symbols


def _add(history: History, entry: list[Any]) -> None:
    if not history or history[-1][1] != entry[1]:
        history.append(entry)
    # The first stays, to say since when it has existed.
    del history[1 : max(len(history) - LONGEST_HISTORY + 1, 1)]


def _remove(connection: Connection, id: int, paths: Iterable[str]) -> None:
    for table in (code_files, code_symbols):
        for which in each_in(table.c.path, list(paths)):
            connection.execute(delete(table).where(table.c.survey_id == id, which))
