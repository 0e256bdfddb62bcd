"""Check what a turn or a note says against the map of its project. In doubt, nothing is marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import Connection, Table

from backstory.model import paths
from backstory.model.code import Branch
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.recall.mentions import mentions
from backstory.recall.scene import Standpoint
from backstory.store import claims, surveys
from backstory.store.claims import Claim
from backstory.store.files import project_folders
from backstory.store.schema.code import code_files, code_symbols
from backstory.store.surveys import AnyRow, History

GONE, CHANGED, MOVED = 1.0, 0.5, 0.25
MOST_SAID = 3
# A file is written a moment before or after the time of the turn that edits it, or once a person allows it.
EDIT_BEFORE, EDIT_AFTER = 60, 3600
SAME_SITTING = 6 * 3600
# An older edit of another session has been committed or given up, whatever the log shows of it.
IN_FLIGHT = 7 * 86400
_MOST_MOVES = 5
_MOST_NAMESAKES = 50


@dataclass(frozen=True, slots=True)
class Verdict:
    said: tuple[str, ...] = ()
    stale: float = 0
    unmerged: bool = False


class Checker:
    """For one caller, in one snapshot."""

    def __init__(self, connection: Connection, caller: Caller, standpoint: Standpoint | None = None) -> None:
        self._connection, self._caller, standpoint = connection, caller, standpoint or Standpoint()
        folder = standpoint.folder
        self.codebases = {
            project: _Codebase(
                connection, caller, row, standpoint.branch if project == standpoint.project_id else None
            )
            for project, row in surveys.in_view(connection, caller.owner, folder).items()
        }

    def of_turns(self, texts: dict[str, str]) -> dict[str, Verdict]:
        """`texts` has the part of each turn that is quoted, by its id."""
        return (
            self._judged(claims.turn_claims(self._connection, texts, self.codebases))
            if self.codebases
            else {}
        )

    def of_notes(self, ids: Sequence[str]) -> dict[str, Verdict]:
        if not self.codebases:
            return {}
        return self._judged(claims.note_claims(self._connection, self._caller, ids, self.codebases))

    def _judged(self, found: Mapping[str, Claim]) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for project, codebase in self.codebases.items():
            verdicts |= codebase.judge({key: one for key, one in found.items() if one.project_id == project})
        return verdicts


def labelled(
    connection: Connection, caller: Caller, notes: Sequence[Note], standpoint: Standpoint | None = None
) -> list[Note]:
    """Return the notes with `stale` filled in."""
    verdicts = Checker(connection, caller, standpoint).of_notes([note.id for note in notes])
    return [replace(note, stale=verdicts[note.id].said) if note.id in verdicts else note for note in notes]


class _Codebase:
    def __init__(self, connection: Connection, caller: Caller, survey: AnyRow, branch: str | None) -> None:
        self._connection, self._caller, self._survey = connection, caller, survey
        self._branch = branch or survey.branch
        self._rows: dict[Table, dict[str, list[AnyRow]]] = {code_files: {}, code_symbols: {}}
        self._edits: dict[str, list[tuple[str, float, int]]] = {}

    @cached_property
    def _branches(self) -> dict[str, Branch]:
        return surveys.branches_of(self._connection, self._survey.id)

    @cached_property
    def _roots(self) -> list[str]:
        return [self._survey.folder, *project_folders(self._connection, self._survey.project_id)]

    def judge(self, found: Mapping[str, Claim]) -> dict[str, Verdict]:
        named = {key: mentions(claim.text) for key, claim in found.items()}
        every_path = (path for key, (its, _) in named.items() for path in (*its, *found[key].files))
        self._load(code_files, (_last(paths.normal(path), "/") for path in every_path))
        self._load(code_symbols, (_last(name, ".") for _, its in named.values() for name in its))
        verdicts = {}
        for key, claim in found.items():
            # That another branch has other code is no news.
            if branch := self._unmerged(claim):
                verdicts[key] = Verdict((f"from branch {branch}, which was not merged",), unmerged=True)
                continue
            marks = sorted(dict.fromkeys(self._marks(claim, *named[key])), key=lambda mark: -mark[0])
            said = [words for _, words in marks[:MOST_SAID]]
            said += [f"{len(marks) - MOST_SAID} more changed"] * (len(marks) > MOST_SAID)
            if said:
                verdicts[key] = Verdict(tuple(said), marks[0][0])
        return verdicts

    def _load(self, table: Table, names: Iterable[str]) -> None:
        known = self._rows[table]
        missing: dict[str, list[AnyRow]] = {name: [] for name in names if name not in known}
        for row in surveys.rows_with(self._connection, table, self._survey.id, "name", missing):
            missing[row.name].append(row)
        known |= missing

    def _file(self, path: str) -> AnyRow | None:
        self._load(code_files, [name := _last(path, "/")])
        return next((row for row in self._rows[code_files][name] if row.path == path), None)

    def _unmerged(self, claim: Claim) -> str | None:
        def is_apart(name: str | None, seconds: float) -> bool:
            branch = self._branches.get(name) if name and name != self._branch else None
            return bool(branch and branch.state == "unmerged" and seconds > _seconds(branch))

        apart = [is_apart(name, time.timestamp()) for name, time in claim.branches]
        return min(name or "" for name, _ in claim.branches) if apart and all(apart) else None

    def _marks(self, claim: Claim, mentioned: list[str], names: list[str]) -> Iterator[tuple[float, str]]:
        files: dict[str, tuple[AnyRow, str]] = {}
        for spelled in (*claim.files, *mentioned):
            if (file := self._meant(claim, spelled)) and (then := self._hash_then(claim, spelled, file)):
                files.setdefault(file.path, (file, then))
                names = [name for name in names if name != spelled]
        symbols = {name: self._symbols_then(claim, name, files) for name in names}
        narrowed = {row.path for its in symbols.values() for row, _ in its}
        departed = {path for path, (file, _) in files.items() if file.hash is None}
        for path, (file, then) in files.items():
            now = self._successor(file)
            is_changed = now and now.hash != then and path not in narrowed
            if now is None:
                yield GONE, f"{path} is gone"
            elif now.path != path:
                also = " and has changed" if is_changed else ""
                yield CHANGED if is_changed else MOVED, f"{path} moved to {now.path}{also}"
            elif is_changed:
                yield CHANGED, f"{path} has changed since"
        for name, its in symbols.items():
            if its and (mark := self._symbol_mark(name, its)):
                is_said = mark[0] != CHANGED and {row.path for row, _ in its} <= departed
                yield from () if is_said else [mark]

    def _meant(self, claim: Claim, spelled: str) -> AnyRow | None:
        """A path may be absolute, or lack its first folders. One that fits several files means none."""
        path = paths.normal(spelled)
        rows = self._rows[code_files][_last(path, "/")]
        if rows and paths.is_absolute(path):
            inner = paths.inside(path, paths.outermost([*self._roots, *claim.folders]))
            # A worktree may lie anywhere inside the main checkout.
            own = paths.inside(path, map(paths.normal, claim.folders[1:]))
            return next((row for wanted in (inner, own) for row in rows if row.path == wanted), None)
        fitting = [row for row in rows if row.path == path] or [
            row
            for row in rows
            if paths.ends_with(row.path, path) and _at(row.history, claim.time.timestamp())
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _hash_then(self, claim: Claim, spelled: str, file: AnyRow) -> str | None:
        hashes: list[str] = [hash for _, hash, _ in file.history if hash]
        if (cited := claim.files.get(spelled)) in hashes:
            return cited
        moment = self._moment(claim, file)
        # A file that it touched was there, even if git only got it later.
        was_early = spelled in claim.files and moment < file.history[0][0]
        return next(iter(hashes), None) if was_early else _at(file.history, moment)

    def _moment(self, claim: Claim, file: AnyRow) -> float:
        """From when a change to the file is news. Edits that it made or knew of may be committed later."""
        moment = claim.time.timestamp()
        if file.history[-1][0] <= moment:
            return moment
        edits = [moment] * claim.is_commit + [
            time
            for path, time, session in self._edits_of(file.name)
            if paths.ends_with(path, file.path) or paths.ends_with(file.path, path)
            if (
                time <= moment + SAME_SITTING
                if session == claim.session_id
                else moment - IN_FLIGHT <= time <= moment
            )
        ]
        return max(moment, _landed(file.history, max(edits))) if edits else moment

    def _edits_of(self, name: str) -> list[tuple[str, float, int]]:
        if name not in self._edits:
            found = claims.edits_of(self._connection, self._caller, self._survey.project_id, name)
            self._edits[name] = [(paths.normal(path), time.timestamp(), its) for path, time, its in found]
        return self._edits[name]

    def _successor(self, file: AnyRow | None) -> AnyRow | None:
        for _ in range(_MOST_MOVES):
            if file is None or file.hash:
                return file
            file = self._file(file.moved_to) if file.moved_to else None
        return None

    def _namesakes(self, name: str) -> list[AnyRow]:
        """`cart.total` may be a method of `Cart` or a function of cart.py, but `json.load` is not ours."""
        *holders, own = name.split(".")
        rows = self._rows[code_symbols][own]
        if holders and holders[-1] not in ("self", "this"):
            holder = holders[-1].lower()
            rows = [row for row in rows if holder in _holders(row)]
        return rows

    def _symbols_then(self, claim: Claim, name: str, files: Iterable[str]) -> list[tuple[AnyRow, str]]:
        """Return the symbols that a name could mean at the time, each with its hash then."""
        rows = self._namesakes(name)
        rows = [row for row in rows if row.path in files] or rows
        found = []
        for row in rows if len(rows) <= _MOST_NAMESAKES else ():
            moment = claim.time.timestamp()
            if row.history[-1][0] > moment and (file := self._file(row.path)):
                moment = self._moment(claim, file)
            if then := _at(row.history, moment):
                found.append((row, then))
        return found

    def _symbol_mark(self, name: str, then: list[tuple[AnyRow, str]]) -> tuple[float, str] | None:
        """Of several that it could mean, one that is unchanged is enough."""
        if any(row.history[-1][1] == hash for row, hash in then):
            return None
        if any(row.history[-1][1] for row, _ in then):
            return CHANGED, f"{name} has changed since"
        hashes, left = {hash for _, hash in then}, min(row.history[-2][0] for row, _ in then)
        newcomers: dict[bool, list[str]] = defaultdict(list)
        for row in self._rows[code_symbols][then[0][0].name]:
            if hash := row.history[-1][1]:
                is_heir = row.full_name == then[0][0].full_name and row.history[0][0] > left
                newcomers[hash in hashes] += [row.path] * (is_heir or hash in hashes)
        if newcomers[True]:
            return MOVED, f"{name} moved to {newcomers[True][0]}"
        if newcomers[False]:
            return CHANGED, f"{name} has changed since, and is now in {newcomers[False][0]}"
        return GONE, f"{name} is gone"


def _landed(history: History, edited: float) -> float:
    """Return the time of the version that holds an edit: the nearest that can."""
    times: list[float] = [
        time
        for time, hash, committed in history
        if hash and time >= edited - EDIT_BEFORE and (committed or time <= edited + EDIT_AFTER)
    ]
    return min(times, key=lambda time: abs(time - edited), default=edited)


def _at(history: History, moment: float) -> str | None:
    return next((hash for time, hash, _ in reversed(history) if time <= moment), None)


def _seconds(branch: Branch) -> float:
    return branch.since.timestamp() + 1 if branch.since else float("-inf")


def _holders(symbol: AnyRow) -> list[str]:
    *folders, file = symbol.path.lower().split("/")
    return [*symbol.full_name.lower().split(".")[:-1], file.partition(".")[0], *folders[-1:]]


def _last(dotted: str, separator: str) -> str:
    return dotted.rpartition(separator)[2]
