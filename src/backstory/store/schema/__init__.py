"""The tables. A change here needs a migration; a test holds the two together."""

import importlib
import pkgutil

from backstory.store.schema.base import metadata
from backstory.store.schema.derived import failures, passages, removed_passages, terms, vectors
from backstory.store.schema.kept import (
    aliases,
    counters,
    event_subjects,
    events,
    evidence,
    links,
    note_versions,
    notes,
    projects,
    sessions,
    sources,
    tombstones,
    turn_files,
    turns,
)

__all__ = [
    "REVISION",
    "aliases",
    "counters",
    "event_subjects",
    "events",
    "evidence",
    "failures",
    "links",
    "metadata",
    "note_versions",
    "notes",
    "passages",
    "projects",
    "removed_passages",
    "sessions",
    "sources",
    "terms",
    "tombstones",
    "turn_files",
    "turns",
    "vectors",
]

REVISION = "0001"

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
