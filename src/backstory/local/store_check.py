"""Whether the store, and what writes to it, is sound."""

import os
import re
import secrets
import shlex
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from sqlite3 import SQLITE_READONLY

from sqlalchemy import delete

from backstory.model.checks import Check
from backstory.model.errors import ModelError, StoreError
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.recall.models import Models
from backstory.recall.reindexing import finds_its_last_passage, reindex
from backstory.routing.stores import Stores
from backstory.store.backend import FILE_NAME
from backstory.store.database import Store, counter, set_counter
from backstory.store.schema import counters
from backstory.store.scrubbing import is_unscrubbed
from backstory.store.sqlite_errors import code_of

OWN = "backstory"
own_check = partial(Check, OWN)

_REINDEX = "Run `backstory doctor --reindex`."
_NETWORK_DISKS = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|lustre|davfs|fuse\.(sshfs|rclone|glusterfs|s3fs)"
)


def damaged(folder: Path) -> str:
    return (
        "Run `backstory restore`, or `backstory restore FILE` with a backup from elsewhere. The damaged file "
        f"is kept. With no backup, move {folder / FILE_NAME} aside and run `backstory ingest`, which reads "
        "again what the clients still have."
    )


def _cure(store: Store) -> str:
    if store.file:
        return damaged(store.file.parent)
    return "Check that PostgreSQL runs. If it does, restore the store's schema from a backup."


def check_store(store: Store) -> Iterator[Check]:
    yield (integrity := _integrity(store))
    if integrity.state == "ok" and not finds_its_last_passage(store):
        message = "The search index is damaged. History and notes are not."
        yield own_check("index", "broken", message, _REINDEX)
    yield _write_and_read(store)
    if store.file and is_unscrubbed(store):
        message = "Text that was forgotten is still in the store's files."
        yield own_check("forgetting", "warning", message, "Run `backstory forget --scrub`.")
    if store.file and os.name == "posix":
        yield _privacy(store.file)
    if store.file and (disk := network_disk(store.file.resolve(), _mounts())):
        message = f"The store is on a network disk ({disk}), where SQLite's locks can fail and corrupt it."
        yield own_check(
            "disk",
            "warning",
            message,
            "Move it to a local disk, set BACKSTORY_HOME, and run `backstory setup`.",
        )


def _integrity(store: Store) -> Check:
    try:
        verdict = store.damage()
    except StoreError as error:
        verdict = str(cause_of(error))
    if verdict is None:
        return own_check("store", "ok", f"{store.label} is intact.")
    # A newer SQLite checks the word index too.
    cure = _REINDEX if "fts5" in verdict.lower() else _cure(store)
    return own_check("store", "broken", f"{store.label} is damaged: {verdict}", cure)


def reindex_all(folder: Path) -> None:
    """Of each store that this machine can write to."""
    with closing(Stores(folder, models="none")) as stores:
        for name in filter(stores.exists, stores.settings.store_names):
            if not (store := stores.context(name, Caller()).store).refusal:
                reindex(store)


def _write_and_read(store: Store) -> Check:
    value = 1 + secrets.randbelow(2**30)
    name = f"doctor-{value}"
    try:
        with store.write() as connection:
            set_counter(connection, name, value)
        with store.write() as connection:
            found = counter(connection, name)
            connection.execute(delete(counters).where(counters.c.name == name))
    except StoreError as error:
        cure = (
            "Check the disk's free space and the file's permissions. If it is locked, run `backstory stop`."
        )
        if store.file and os.access(store.file, os.W_OK) and code_of(cause_of(error)) == SQLITE_READONLY:
            cure = f"The file's header may be damaged. {_cure(store)}"
        return own_check("writing", "broken", f"A write failed: {cause_of(error)}.", cure)
    if found != value:
        return own_check("writing", "broken", "A write was lost.", _cure(store))
    return own_check("writing", "ok", "A write was saved and read back.")


def cause_of(error: StoreError) -> BaseException:
    """The database's own words, without the advice to run doctor."""
    return getattr(error.__cause__, "orig", error)


def _privacy(path: Path) -> Check:
    exposed = []
    for file in path.parent.glob(f"{path.name}*"):
        with suppress(FileNotFoundError):  # journals come and go
            if file.stat().st_mode & 0o077:
                exposed.append(file)
    cure = f"Run `chmod -R go= {shlex.quote(str(path.parent))}`."
    if exposed:
        return own_check("privacy", "broken", f"{min(exposed)} is open to other users.", cure)
    if path.parent.stat().st_mode & 0o022:
        return own_check("privacy", "warning", f"Other users can put files in {path.parent}.", cure)
    return own_check("privacy", "ok", "Only you can read the store.")


def network_disk(path: Path, mounts: str) -> str | None:
    """Name the kind of network disk that holds `path`, given a table in the format of /proc/mounts."""
    if path.drive.startswith("\\\\"):
        return "a Windows share"
    entries = (line.split() for line in mounts.splitlines())
    kinds = {Path(entry[1].replace("\\040", " ")): entry[2] for entry in entries if len(entry) > 2}
    kind = next((kinds[folder] for folder in path.parents if folder in kinds), "")
    return kind if _NETWORK_DISKS.fullmatch(kind) else None


def _mounts() -> str:
    table = Path("/proc/mounts")
    return table.read_text(encoding="utf-8", errors="replace") if table.exists() else ""


def check_model(models: Models) -> Check:
    name = models.settings.embedding.model
    if not models.ready():
        message = "A model is not on this machine, so search goes by words and their coarse meaning."
        return own_check(
            "model",
            "warning",
            message,
            "Run `backstory ingest` when online, or correct the model in settings.toml.",
        )
    try:
        encoder = models.fine()
        assert encoder
        encoder.of_texts(["a probe"])
        models.reranker()
    except ModelError as error:
        return own_check(
            "model",
            "broken",
            str(error),
            "Correct the model in settings.toml, or delete its files and run `backstory ingest`.",
        )
    return own_check("model", "ok", f"{name} loads and runs.")


def check_redaction() -> Check:
    # The first is found by our own patterns, and the second only by the scanner's rules.
    password, key = "tr4mpoline9", "pul-" + "3f9a61c07be2d8451a7c" + "e90b36d42f8157ac0e6b"
    cure = "Run `backstory pause`, and reinstall Backstory."
    try:
        kept = redact(f"password={password} and {key} <private>unsaid</private>")
    except Exception as error:  # the scanner is a native library, which may not load on this machine
        return own_check("redaction", "broken", f"The secret scanner fails: {error}", cure)
    if any(secret in kept for secret in (password, key, "unsaid")):
        return own_check("redaction", "broken", "A made-up secret got through.", cure)
    return own_check("redaction", "ok", "Made-up secrets were taken out.")
