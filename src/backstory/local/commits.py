"""Take a repository's commit messages into history."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

from backstory.home import expanded
from backstory.local.git_log import Commit, log
from backstory.model.code import Surveyed
from backstory.model.errors import BackstoryError, InputError
from backstory.model.history import GIT, SessionSource, Turn
from backstory.model.progress import Progress
from backstory.model.projects import Place
from backstory.model.results import Recorded
from backstory.repositories.branches import commits_off_trunk
from backstory.repositories.checkout import Checkout, checkout_around, checkout_at, real_path
from backstory.repositories.places import locate
from backstory.routing.freshening import freshen, is_allowed, refresh
from backstory.routing.ignoring import unignored_paths
from backstory.settings import Settings
from backstory.transport import Transport

READER = f"{GIT}:1"
FIRST_SIGHT, SINCE_LAST_TIME, OF_ONE_FILE = 500, 5000, 100
# With the tips of the last few branches in the bookmark, switching between them reads nothing again.
_TIPS = 8
SURVEY_SECONDS = 10
_LISTED = ("--no-merges", "--no-renames", "--name-only")
_SIGNATURE = re.compile(r"(?<!\n)\n+[\w-]+-by: [^\n<]*<[^\n]*>$", re.IGNORECASE | re.MULTILINE)


def is_wanted(settings: Settings, checkout: Checkout) -> bool:
    return settings.commits and is_allowed(settings, checkout)


def take_repositories(
    transport: Transport, settings: Settings, paths: Sequence[Path] = (), project: str | Place | None = None
) -> tuple[int, dict[str, str]]:
    """Read the repositories among `paths`, or else those that captured sessions ran in, and map them.

    Return how many commits were new, and by folder why any could not be read.
    """
    if not settings.commits:
        return 0, {}
    if paths:
        checkouts = [checkout_at(real_path(expanded(path))) for path in paths]
    else:
        folders = transport.call("folders", list[str])
        checkouts = [
            checkout_around(one) for one in folders if os.access(one, os.F_OK) and Path(one).is_absolute()
        ]
    added, failures = 0, {}
    for checkout in dict.fromkeys(checkouts):
        if checkout and is_wanted(settings, checkout):
            try:
                added += take_commits(transport, settings, checkout, project if paths else None)
                _survey(transport, settings, checkout)
            except BackstoryError as error:  # a server that is down must not cost the other repositories
                failures[str(checkout.top)] = str(error)
    freshen(transport, settings, None)  # notices the checkouts that are gone
    return added, failures


def _survey(transport: Transport, settings: Settings, checkout: Checkout) -> None:
    from backstory.routing.router import Router  # a command that asks the resident never loads the store

    top = str(checkout.top)
    if isinstance(transport, Router):  # the map goes to the store that the folder's commits went to
        transport = transport.acting_for(replace(transport.caller, folder=top))
    last = next((one for one in transport.call("surveys", list[Surveyed]) if one.folder == top), None)
    refresh(transport, settings, checkout, time.monotonic() + SURVEY_SECONDS, last)


def take_commits(
    transport: Transport, settings: Settings, checkout: Checkout, project: str | Place | None = None
) -> int:
    """Store the commits that are new on the checked-out branch, and return how many."""
    key, stamp = _digest(GIT, str(checkout.top)), _stamp(checkout)
    saved = [one for one in transport.call("progress", list[Progress], key=key) if one.reader == READER]
    if saved and saved[0].stamp == stamp:
        return 0
    tips: list[str] = saved[0].bookmark["tips"] if saved else []
    added = 0
    try:
        if head := [commit.hash for commit in log(checkout.top, "-1", "HEAD", "--")]:
            most = f"--max-count={SINCE_LAST_TIME if tips else FIRST_SIGHT}"
            new = log(checkout.top, *_LISTED, most, *head, *(f"^{tip}" for tip in tips), "--")
            added = _store(transport, settings, checkout, new, project)
    except InputError:
        # The next commit brings another try. One in every sweep would hold up the resident.
        _save(transport, Progress(key, stamp, READER, {"tips": tips}, {"unreadable git log": 1}))
        raise
    _save(transport, Progress(key, stamp, READER, {"tips": list(dict.fromkeys(head + tips))[:_TIPS]}, {}))
    return added


def take_commits_of_file(
    transport: Transport, settings: Settings, checkout: Checkout, file: str
) -> dict[str, datetime]:
    """Store one file's commits, however old. Return its former paths, each with the time that it left it."""
    hashes: list[str] = []
    formerly: dict[str, datetime] = {}
    for commit in list(log(checkout.top, "--follow", "--name-status", f"-{OF_ONE_FILE}", "HEAD", "--", file)):
        hashes.append(commit.hash)
        status, *paths = commit.files or [""]
        if status.startswith("C"):  # The file that it was copied from has a history of its own.
            break
        if status.startswith("R") and paths[0] != file:
            formerly.setdefault(paths[0], commit.time)
    if hashes:
        _store(transport, settings, checkout, log(checkout.top, *_LISTED, "--no-walk", *hashes, "--"))
    return formerly


def _store(
    transport: Transport,
    settings: Settings,
    checkout: Checkout,
    commits: Iterable[Commit],
    project: str | Place | None = None,
) -> int:
    place = locate(str(checkout.top))
    repository = _digest(place.root_commit or place.remote or place.folder or "")[:8]
    # Git's deadline must not run while the store is written.
    turns = sorted((_turn(commit, repository) for commit in commits if commit.message), key=_day)
    if settings.ignore:
        turns = [*_outside_ignored(turns, settings.ignore, checkout)]
    if turns and (branch := place.branch):
        own = commits_off_trunk(checkout)
        turns = [replace(turn, branch=branch) if turn.source_id in own else turn for turn in turns]
    added = 0
    for day, its in groupby(turns, key=_day):
        source = SessionSource(
            GIT, f"commits-{day}-{repository}", place.folder, title=f"Commits of {day}", interactive=False
        )
        added += transport.call(
            "capture", Recorded, session=source, turns=[*its][::-1], project=project or place
        ).added
    return added


def _outside_ignored(turns: Iterable[Turn], ignore: Sequence[str], checkout: Checkout) -> Iterator[Turn]:
    """An ignored folder's paths go, and so does a commit of it alone."""
    is_open = unignored_paths(ignore, checkout)
    for turn in turns:
        files = tuple(filter(is_open, turn.files))
        if files or not turn.files:
            yield replace(turn, files=files)


def _turn(commit: Commit, repository: str) -> Turn:
    return Turn(
        source_id=commit.hash,
        form="commit",
        speaker=commit.author or "unknown",
        text=_SIGNATURE.sub("", commit.message),
        time=commit.time,
        # Commits of one day are no conversation, so none is another's neighbour.
        thread=commit.hash,
        # A rebase or a cherry-pick gives the same commit another hash.
        copy_id=_digest(repository, commit.time.isoformat(), commit.author, commit.message, *commit.files),
        files=tuple(commit.files),
    )


def _day(turn: Turn) -> str:
    return f"{turn.time:%Y-%m-%d}"


def _save(transport: Transport, progress: Progress) -> None:
    transport.call("capture", Recorded, session=None, turns=[], progress=progress)


def _stamp(checkout: Checkout) -> str:
    """Return a text that changes when HEAD comes to mean another commit."""
    own, common = checkout.git_folder, checkout.common_folder
    branch = f"refs/heads/{checkout.branch()}"
    marks = []
    for path in (
        own / "HEAD",
        own / "reftable",
        common / branch,
        common / "packed-refs",
        common / "reftable",
    ):
        with suppress(OSError):
            status = path.stat()
            marks.append(f"{status.st_ino}:{status.st_mtime_ns}")
    return " ".join(marks)


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).hexdigest()
