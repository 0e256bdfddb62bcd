"""Bring the map of a checkout up to date, reading only the files that changed."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from backstory.model.code import Baseline, Round, SurveyedFile, Version
from backstory.repositories import git
from backstory.repositories.branches import judge_branches
from backstory.repositories.checkout import Checkout, real_path
from backstory.repositories.listing import LARGEST_READ, LONGEST_PATH, Listing
from backstory.repositories.past import LONG_AGO, read_past
from backstory.repositories.places import locate
from backstory.repositories.purposes import purpose_of
from backstory.repositories.symbols import has_grammar, symbols_in
from backstory.transport import Transport

BATCH = 40
VERSIONS_READ = 10
# A larger commit is a sweep, and says nothing of what belongs together.
MOST_IN_A_COMMIT = 20
_SECOND = timedelta(seconds=1)


def survey(
    transport: Transport,
    checkout: Checkout,
    listing: Listing,
    known: Baseline,
    is_wanted: Callable[[str], bool],
    deadline: float,
) -> int:
    """Return how many files were surveyed. What the deadline leaves over is taken up by the next round."""
    folder, reader = str(checkout.top), _Reader(checkout, listing, known)
    where = {"folder": folder, "project": locate(folder)}
    present = [
        path for path, one in listing.files.items() if known.files.get(path, ("",))[0] != one.signature
    ]
    present.sort(key=lambda path: -(listing.files[path].written or 0))
    unlisted = {*known.files, *reader.past.versions, *reader.past.first} - listing.files.keys()
    gone = {
        path
        for path in unlisted
        if len(path) <= LONGEST_PATH and is_wanted(path) and not os.path.lexists(checkout.top / path)
    }
    # After the others, among which they may turn up under another name.
    settled = {
        path for path, (signature, _) in known.files.items() if not signature
    } - reader.past.moves.keys()
    paths = present + sorted(gone - settled)
    done = 0
    while done < len(paths) and (not done or time.monotonic() < deadline):
        files = reader.with_symbols([reader.read(path) for path in paths[done : done + BATCH]])
        transport.call("capture_code", type(None), files=files, **where)
        done += len(files)
    branches, judged = judge_branches(checkout, listing.refs, known.worked_on, known.branches, deadline)
    finished = done == len(paths)
    ending = Round(
        branch=checkout.branch(),
        branches=branches,
        head=listing.refs.head if finished else known.head,
        stamp=listing.stamp_with(known.sessions) if finished and judged else "",
        commits={
            commit[:12]: tuple(path for path in its if path in listing.files)
            for commit, its in reader.past.commits.items()
            if len(its) <= MOST_IN_A_COMMIT
        },
        dropped=tuple(sorted(known.files.keys() & unlisted - gone)),
    )
    transport.call("capture_code", type(None), ending=ending, **where)
    return done


class _Reader:
    def __init__(self, checkout: Checkout, listing: Listing, known: Baseline) -> None:
        self._top, self._listing, self._known = checkout.top, listing, known
        self.past = read_past(checkout.top, listing.refs.head, known.head)
        self._arrived: dict[str | None, str] = {}

    def read(self, path: str) -> SurveyedFile:
        earlier = self._committed(path)
        file = self._present(path) if path in self._listing.files else self._gone(path, earlier)
        return replace(file, versions=self._dated(earlier, file.versions[0]))

    def with_symbols(self, files: Sequence[SurveyedFile]) -> list[SurveyedFile]:
        """Read the latest of the earlier versions too, to learn when each symbol last changed."""
        wanted = {
            (one.hash, file.path)
            for file in files
            for one in file.versions[-VERSIONS_READ:]
            if one.hash and one.symbols is None and has_grammar(file.path)
        }
        contents = git.blobs(self._top, {hash for hash, _ in wanted}, LARGEST_READ)

        def filled(path: str, version: Version) -> Version:
            content = contents.get(version.hash or "") if (version.hash, path) in wanted else None
            found = None if content is None else symbols_in(path, content)
            return version if found is None else replace(version, symbols={s.name: s.hash for s in found})

        return [replace(one, versions=tuple(filled(one.path, its) for its in one.versions)) for one in files]

    def _committed(self, path: str) -> list[Version]:
        if path in self._known.files:  # in a first survey that was cut short, its log is stored already
            return self.past.versions.get(path, []) if self._known.head else []
        first = [Version(LONG_AGO, self.past.first[path])] if path in self.past.first else []
        return first + self.past.versions.get(path, [])

    def _present(self, path: str) -> SurveyedFile:
        entry, content = self._listing.files[path], self._content(path)
        hash = _hash_of(content, entry.staged, self._listing.refs.head) or entry.signature
        symbols = None if content is None else symbols_in(path, content)
        if not self._known.files.get(path, ("",))[0]:
            self._arrived[hash] = path
        hashes = None if symbols is None else {one.name: one.hash for one in symbols}
        now = Version(_moment(entry.written), hash, committed=False, symbols=hashes)
        return SurveyedFile(
            path, entry.signature, (now,), purpose_of(path, content or b""), tuple(symbols or ())
        )

    def _content(self, path: str) -> bytes | None:
        """None for what is large or binary, or lies behind a link and so perhaps outside the repository."""
        file = self._top / path
        try:
            if real_path(file) != file:
                return None
            with file.open("rb") as opened:
                content = opened.read(LARGEST_READ + 1)
        except OSError:
            return None
        return None if len(content) > LARGEST_READ or b"\0" in content else content

    def _gone(self, path: str, earlier: Sequence[Version]) -> SurveyedFile:
        hashes = [self._known.files.get(path, ("", None))[1], *(one.hash for one in earlier)]
        last = next(filter(None, reversed(hashes)), None)
        moved_to = self.past.moves.get(path) or (self._arrived.get(last) if last not in _EMPTY else None)
        # Removing a file touches its folder, so that is the latest that it can have happened.
        folder = next((up for up in (self._top / path).parents if up.exists()), None)
        now = Version(_moment(folder.stat().st_mtime if folder else None), None, committed=False, symbols={})
        return SurveyedFile(path, "", (now,), moved_to=moved_to)

    def _dated(self, earlier: Sequence[Version], now: Version) -> tuple[Version, ...]:
        """Date each version by when it came to be in this checkout, as nearly as that can be known."""
        surveyed = self._known.time if self._known.head else None
        if earlier and earlier[-1].hash == now.hash:
            *earlier, commit = earlier
            # A clone or a checkout gives every file a new time. A commit's has whole seconds only.
            is_telling = surveyed or (now.time < commit.time + _SECOND)
            now = replace(now, time=now.time if is_telling else commit.time, committed=True)
        # What was pulled today may have been committed weeks ago.
        floor = surveyed or LONG_AGO
        return tuple(
            replace(one, time=max(min(one.time, now.time), floor) if one.time > LONG_AGO else LONG_AGO)
            for one in (*earlier, now)
        )


def _moment(seconds: float | None) -> datetime:
    now = time.time()
    return datetime.fromtimestamp(now if seconds is None else min(max(seconds, 1), now), UTC)


def _hash_of(content: bytes | None, staged: str | None, head: str | None) -> str | None:
    """As git has it, or would: it may store a file with other line ends."""
    if content is None:
        return staged
    algorithm = "sha256" if len(staged or head or "") == 64 else "sha1"
    whole, plain = (_blob_hash(algorithm, one) for one in (content, content.replace(b"\r\n", b"\n")))
    return plain if plain == staged else whole


def _blob_hash(algorithm: str, content: bytes) -> str:
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


_EMPTY = (None, _blob_hash("sha1", b""), _blob_hash("sha256", b""))
