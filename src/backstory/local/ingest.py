"""Take transcripts into a store: streamed, and only what is new."""

import hashlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from backstory.clients.base import Batch, Machine
from backstory.failures import unexpected
from backstory.local.commits import take_repositories
from backstory.local.transcripts import PLAIN, Transcript, at_paths, on_machine
from backstory.model.errors import BackstoryError, StoreError
from backstory.model.history import SessionSource
from backstory.model.progress import Progress
from backstory.model.projects import Place
from backstory.model.redaction import warm_up
from backstory.model.results import Recorded, Status
from backstory.repositories.places import locate
from backstory.routing.ignoring import is_ignored
from backstory.routing.mapping import is_read_only
from backstory.settings import Settings
from backstory.transport import Transport

READING, EMBEDDING = "reading", "embedding"
_SURE_TO_NEED_SCANNER = 4 * 2**20
_EMBEDDING_PAUSE = 0.5

OnProgress = Callable[[str, int, int], None]


@dataclass(frozen=True, slots=True)
class IngestReport:
    files: int = 0
    """Those that were new or had changed."""
    unchanged: int = 0
    sessions: dict[str, int] = field(default_factory=dict)
    """Those that gained turns, by client."""
    turns: int = 0
    commits: int = 0
    """Commit messages, which `turns` does not count."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Records that could not be read, by reason."""
    ignored: int = 0
    """Sessions that the `ignore` setting or a read-only store kept out."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why, by path. These files are tried again the next time."""


def ingest(
    transport: Transport,
    machine: Machine,
    settings: Settings,
    paths: Sequence[Path] = (),
    *,
    project: str | Place | None = None,
    words_only: bool = False,
    on_progress: OnProgress | None = None,
) -> IngestReport:
    """Take in the files and folders at `paths`, or else every client's transcripts on the machine.

    `on_progress` gets a stage, how much is done and the total: bytes for reading, passages for embedding.
    """
    transcripts = at_paths(paths) if paths else on_machine(machine)
    with nullcontext() if words_only else _embedding_meanwhile(transport):
        report = take_in(transport, settings, transcripts, project=project, on_progress=on_progress)
    commits, unread = take_repositories(transport, settings, paths, project)
    report = replace(report, commits=commits, failures=report.failures | unread)
    if not words_only:
        embed_waiting(transport, on_progress)
    return report


@contextmanager
def _embedding_meanwhile(transport: Transport) -> Iterator[None]:
    """Much of embedding and of storing runs outside Python, so the two can share two cores."""
    done = threading.Event()

    def embed() -> None:
        with suppress(StoreError):  # the last pass meets it again, and reports it
            while not done.wait(_EMBEDDING_PAUSE):
                transport.call("embed", int)

    thread = threading.Thread(target=embed)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def take_in(
    transport: Transport,
    settings: Settings,
    transcripts: Sequence[Transcript],
    *,
    project: str | Place | None = None,
    on_progress: OnProgress | None = None,
) -> IngestReport:
    """Make what is new in the transcripts searchable by words."""
    only = transcripts[0].key if len(transcripts) == 1 else None
    saved = {progress.key: progress for progress in transport.call("progress", list[Progress], key=only)}
    run = _Run(transport, settings, project)
    work = [due for transcript in transcripts if (due := run.due(transcript, saved))]
    tell = on_progress or (lambda stage, done, total: None)
    done, total = 0, sum(due.size for due in work)
    if total > _SURE_TO_NEED_SCANNER:
        threading.Thread(target=warm_up).start()
    for due in work:
        for position in run.read(due):
            tell(READING, done + min(position, due.size), total)
        done += due.size
        tell(READING, done, total)
    return IngestReport(
        files=len(work),
        unchanged=len(transcripts) - len(work),
        sessions={client: len(sessions) for client, sessions in run.sessions.items()},
        turns=run.turns,
        skipped=dict(run.skipped),
        ignored=len(run.ignored),
        failures=run.failures,
    )


def embed_waiting(transport: Transport, on_progress: OnProgress | None = None) -> None:
    done, total = 0, transport.call("status", Status).unembedded if on_progress else 0
    while count := transport.call("embed", int):
        done += count
        if on_progress:
            on_progress(EMBEDDING, done, max(done, total))


@dataclass(frozen=True, slots=True)
class _Due:
    transcript: Transcript
    stamp: str | None
    """Taken before reading, so that what is written meanwhile is read the next time."""
    size: int
    progress: Progress


class _Run:
    def __init__(self, transport: Transport, settings: Settings, project: str | Place | None) -> None:
        self._transport, self._settings, self._project = transport, settings, project
        self._locate = cache(locate)
        # A file that had a session kept out is read again from its start when the setting changes.
        closed = [folder for store in settings.stores.values() if store.read_only for folder in store.folders]
        kept_out = ascii(sorted([*settings.ignore, *closed]))
        self._ignoring = " ignoring " + hashlib.sha256(kept_out.encode()).hexdigest()[:12]
        self.sessions: dict[str, set[tuple[str | None, str]]] = defaultdict(set)
        self.ignored: set[tuple[str, str]] = set()
        self.turns = 0
        self.skipped: Counter[str] = Counter()
        self.failures: dict[str, str] = {}

    def due(self, transcript: Transcript, saved: dict[str, Progress]) -> _Due | None:
        key, stamp = transcript.key, transcript.stamp()
        reader = f"{transcript.client} {transcript.reader.version}"
        progress = saved.get(key)
        if progress is None or progress.reader not in (reader, reader + self._ignoring):
            progress = Progress(key, None, reader, {}, {})
        if stamp and stamp == progress.stamp:
            return None
        return _Due(transcript, stamp, transcript.size(), progress)

    def read(self, due: _Due) -> Iterator[int]:
        """Store one file, and yield the position after each batch."""
        path = due.transcript.path
        if due.stamp is None:
            self.failures[str(path)] = f"{path} is gone, or is not a file."
            return
        try:
            yield from self._read(due)
        except StoreError:
            raise  # the next file would fare no better
        except (BackstoryError, OSError) as error:
            self.failures[str(path)] = str(error)
        except Exception as error:  # a reader's fault with one file must not cost the others
            self.failures[str(path)] = f"{path}: {unexpected(error)}"

    def _read(self, due: _Due) -> Iterator[int]:
        transcript, progress = due.transcript, due.progress
        modified = datetime.fromtimestamp(transcript.path.stat().st_mtime, UTC)
        batches = transcript.reader.read(transcript.path, progress.bookmark)
        for batch, last in _marking_the_last(batches, Batch(None, [], progress.bookmark)):
            session = batch.session
            place = self._locate(session.folder, session.remote) if session and session.folder else None
            progress = replace(progress, stamp=due.stamp if last else None)
            if session and self._is_kept_out(session.folder, place):
                self.ignored.add((session.client, session.source_id))
                # The bookmark stays behind, since it may name the folder.
                reader = progress.reader.removesuffix(self._ignoring) + self._ignoring
                progress = replace(progress, reader=reader)
                self._transport.call("capture", Recorded, session=None, turns=[], progress=progress)
            else:
                skipped = dict(Counter(progress.skipped) + batch.skipped)
                progress = replace(progress, bookmark=batch.bookmark, skipped=skipped)
                if session and place is None and session.remote:
                    place = self._locate("", session.remote)
                recorded = self._transport.call(
                    "capture",
                    Recorded,
                    session=session and self._completed(session, batch, modified),
                    turns=batch.turns,
                    project=self._project or (session and session.project) or place,
                    progress=progress,
                )
                self._count(batch, recorded)
            yield batch.position

    def _is_kept_out(self, folder: str | None, place: Place | None) -> bool:
        return is_ignored(self._settings.ignore, folder, place) or is_read_only(self._settings, folder, place)

    def _completed(self, session: SessionSource, batch: Batch, modified: datetime) -> SessionSource:
        if session.client == PLAIN and not session.project:
            # Programs number their sessions from 1 in every project.
            given = self._project
            scope = (given.remote or given.folder) if isinstance(given, Place) else given
            session = replace(session, project=scope)
        first = next((turn.time for turn in batch.turns if turn.time), modified)
        return replace(session, time=session.time or first)

    def _count(self, batch: Batch, recorded: Recorded) -> None:
        self.skipped += batch.skipped
        self.turns += recorded.added
        if batch.session and recorded.added:
            self.sessions[batch.session.client].add((batch.session.project, batch.session.source_id))


def _marking_the_last(batches: Iterator[Batch], otherwise: Batch) -> Iterator[tuple[Batch, bool]]:
    held = next(batches, otherwise)
    try:
        for batch in batches:
            yield held, False
            held = batch
    except Exception:
        yield held, False  # what came before the damage is kept
        raise
    yield held, True
