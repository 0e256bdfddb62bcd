"""Take in the notes that people keep elsewhere. See docs/importing.md."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from backstory.home import expanded
from backstory.importing.entries import pieces
from backstory.importing.sources import READERS, Source, sources_at
from backstory.model.errors import BackstoryError, InputError, StoreError
from backstory.model.markdown import decoded
from backstory.model.note_files import Entry, Imported
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.transport import Transport
from backstory.vault.markdown_files import problem, read_at_most

MAX_MARKDOWN = 5 * 10**6
MAX_JSON = 50 * 10**6


@dataclass(slots=True)
class ImportReport:
    files: dict[str, int] = field(default_factory=dict)
    """Those that were read, by format."""
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    """Entries that were taken before, whatever became of their notes."""
    waiting: int = 0
    """Of the added and updated, those that wait for review. A dry run does not count them."""
    failures: dict[str, str] = field(default_factory=dict)
    """By path, each a sentence that names its file."""
    warnings: list[str] = field(default_factory=list)


def import_notes(
    transport: Transport, path: Path | str, *, project: str | Place | None = None, dry_run: bool = False
) -> ImportReport:
    """Import a file or a folder. Of a folder, a file that cannot be read costs only itself."""
    root, report, formats = Path(expanded(path)).resolve(), ImportReport(), Counter[str]()
    try:
        sources, passed = sources_at(root)
    except OSError as error:
        raise InputError(f"{problem(root, error)} Nothing was imported.") from error
    if passed:
        report.warnings.append(
            f"Only the agents' files were taken. Other markdown files: {passed:,}. "
            "To import those, name them or their folder, such as docs/."
        )
    planned: set[object] = set()
    for source in sources:
        try:
            entries = _entries(source)
            if dry_run:  # the store will not have seen what an earlier file also holds
                keyed = {(source.place, replace(entry, anchor=None)): entry for entry in entries}
                report.unchanged += len(entries) - len(keyed.keys() - planned)
                entries = [entry for key, entry in keyed.items() if key not in planned]
                planned.update(keyed)
            imported = transport.call(
                "import_entries",
                Imported,
                source=str(source.path),
                entries=entries,
                project=project or source.place,
                modified=datetime.fromtimestamp(source.path.stat().st_mtime, UTC),
                dry_run=dry_run,
            )
        except StoreError:
            raise
        except (BackstoryError, OSError) as error:
            if source.path == root:
                raise InputError(problem(root, error)) from error
            report.failures[str(source.path)] = problem(source.path, error)
            continue
        formats[source.format] += 1
        report.added += imported.added
        report.updated += imported.updated
        report.unchanged += imported.unchanged
        report.waiting += imported.waiting
    homeless = {
        s.path.parent for s in sources if s.format == "Claude Code memory" and not (project or s.place)
    }
    report.warnings += [
        f"No transcript beside {folder} names its project, so its notes are shared by all."
        for folder in homeless
    ]
    return replace(report, files=dict(formats))


def _entries(source: Source) -> list[Entry]:
    is_json = source.format == "mem0"
    text = decoded(read_at_most(source.path, MAX_JSON if is_json else MAX_MARKDOWN)).replace("\xa0", " ")
    # Before it is cut, which could part a key from what shows it to be one, or a private span from its end.
    whole = READERS[source.format](source.path, text if is_json else redact(text))
    return [
        replace(entry, text=piece, anchor=None if number else entry.anchor)
        for entry in whole
        for number, piece in enumerate(pieces(redact(entry.text) if is_json else entry.text))
        if piece
    ]
