"""One sync: the files' changes go to the store, and then the store's go to the files.

A sync may be killed anywhere. So a new file's id is in the manifest before the store hears of it, the store
takes the same file twice without effect, and a file is replaced only after its text is safe elsewhere.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from backstory.home import data_folder, expanded
from backstory.model import markdown
from backstory.model.errors import BackstoryError, ConflictError, InputError, StoreError
from backstory.model.ids import new_note_id
from backstory.model.note_files import Taken, VaultState, is_in_a_layer
from backstory.model.notes import Author, Note
from backstory.model.redaction import redact
from backstory.transport import Transport
from backstory.vault import pages
from backstory.vault.folder import OWN, Folder, Manifest, Tracked, digest, load_manifest
from backstory.vault.index import INDEX, TITLE, render_index
from backstory.vault.known import add_vault, known_vaults, usual_vault
from backstory.vault.markdown_files import problem, read_at_most
from backstory.vault.survey import MAX_FILE, conflict_copy_of, match, survey

_PATIENCE = 60


@dataclass(slots=True)
class SyncReport:
    """The lists hold paths within the vault."""

    folder: str
    notes: int = 0
    written: int = 0
    """Files written from the store."""
    removed: int = 0
    """Files of notes that were archived elsewhere, or forgotten."""
    added: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    archived: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    """Changes that wait for review."""
    conflicts: list[str] = field(default_factory=list)
    """The conflict copies that lie in the vault, new or not."""
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Each names a file that was left as it is."""


class OtherStoreError(InputError):
    """The folder is the vault of another store, or of another role."""


def sync(
    transport: Transport, folder: Path | None = None, *, author: Author = "person", data: Path | None = None
) -> SyncReport:
    """`data` is the data folder that was opened. It remembers the vault, for a later sync or `forget`."""
    data = data or Path(data_folder())
    root = Path(expanded(folder or usual_vault(transport, data))).resolve()
    with _opened(transport, root) as run:
        if run.is_new and root in known_vaults(data) and not run.folder.files:
            run.report.warnings.append(
                f"{root} was gone or empty. It was written again, and nothing was archived."
            )
        if author == "person" or run.is_new:
            add_vault(data, root, run.view)
        return run.carry_out(author)


def sync_known(transport: Transport) -> list[str]:
    """Sync a store's vaults at a turn's end, when any change may be an agent's. Return what went wrong."""
    faults = []
    for root in known_vaults(data_folder(), transport.call("vault_view", str)):
        try:
            # One that is gone may be on a drive that is not mounted.
            faults += sync(transport, root, author="agent").errors if (root / OWN).is_dir() else []
        except BackstoryError as error:
            faults.append(str(error))
    return faults


def purge(transport: Transport, folder: Path | str) -> SyncReport:
    """Take forgotten notes out of a vault, and take in no edit. Another store's vault is left alone."""
    root = Path(expanded(folder)).resolve()
    try:
        if root.is_dir() and any(root.iterdir()):
            with _opened(transport, root) as run:
                return run.carry_out(None)
    except OtherStoreError:
        pass
    return SyncReport(str(root))


def start_afresh(as_role: Callable[[str | None], Transport]) -> list[Path]:
    """Have the next sync take in a store's vaults as new, where it would write older notes over them."""
    roots = []
    for root in known_vaults(data_folder()):
        manifest = load_manifest(root)
        if manifest.view == as_role(manifest.role).call("vault_view", str):
            Folder(root).save_manifest(Manifest(role=manifest.role))
            roots.append(root)
    return roots


@contextmanager
def _opened(transport: Transport, root: Path) -> Iterator["_Run"]:
    try:
        _make_room(root)
        with FileLock(root / OWN / "lock", timeout=_PATIENCE, mode=0o600):
            yield _Run(transport, root)
    except Timeout:
        raise ConflictError(
            f"Another sync of {root} is still running. Try again when it has ended."
        ) from None
    except OSError as error:
        raise InputError(f"The vault cannot be used: {problem(error.filename or root, error)}") from error


def _start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _make_room(root: Path) -> None:
    if (root / OWN).is_symlink():
        raise InputError(f"{root / OWN} is a link, which may leave the vault. Remove it.")
    if (root / OWN).is_dir():
        return
    index = root / INDEX
    if index.is_file() and not _start_of(index, 100).removeprefix(b"\xef\xbb\xbf").startswith(TITLE.encode()):
        raise InputError(
            f"{index} is not Backstory's, and would be replaced. Rename it, or name another folder."
        )
    others = [*root.glob("[!.]*.md"), *(one for one in root.glob("[!.]*/") if not is_in_a_layer(one.name))]
    if others and not index.exists():
        raise InputError(
            f"{root} holds other files, which a sync would rewrite and move. Nothing was changed. "
            "Name a new folder, or copy its notes with `backstory import`."
        )
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / OWN).mkdir(mode=0o700, exist_ok=True)


class _Run:
    def __init__(self, transport: Transport, root: Path) -> None:
        self._transport, self.report = transport, SyncReport(str(root))
        self.folder, self._manifest = Folder(root), load_manifest(root)
        self.is_new = not self._manifest.view
        self.view = transport.call("vault_view", str)
        if self._manifest.view not in ("", self.view):
            raise OtherStoreError(
                f"{root} is the vault of another store or role. Nothing was changed or archived. "
                f"Name another folder, or delete {root / OWN} to take its files into this store."
            )
        self._manifest.view, self._tracked = self.view, self._manifest.notes
        self._found = survey(self.folder, self._manifest)
        self._held: set[str] = set()
        """Notes whose files hold a change that the store has not taken."""
        missing = len(self._found.files) < len(self._tracked) or INDEX not in self.folder.files
        self._state = self._ask(None if self._found.changed or missing else self._manifest.mark)
        self._manifest.role = self._state.role
        if self._is_ahead_of_the_store():
            self._manifest.notes.clear()
            self.is_new, self._found = True, survey(self.folder, self._manifest)
            self._state = self._ask(None)

    def _is_ahead_of_the_store(self) -> bool:
        """An older copy has taken the store's place, and its notes must not be written over the files."""
        notes = self._state.notes or ()
        return any(
            note.id in self._tracked and self._tracked[note.id].version > note.version for note in notes
        )

    def _ask(self, seen: str | None) -> VaultState:
        named = list(set(self._found.named.values()))
        state = self._transport.call("vault_state", VaultState, seen=seen, ids=named)
        if state.notes is not None and (lost := self._tracked.keys() - {note.id for note in state.notes}):
            return self._transport.call("vault_state", VaultState, ids=[*named, *lost])
        return state

    def carry_out(self, author: Author | None) -> SyncReport:
        """Without an author, nothing goes to the store."""
        self.report.errors += self._found.unreadable.values()
        notes = {note.id: note for note in self._state.notes or ()}
        new = match(self._found, self._manifest, {*notes, *self._state.forgotten})
        self._drop_forgotten()
        if self._state.notes is not None:
            missing = [id for id in self._tracked if id not in self._found.files]
            self._held = {id for id, path in self._found.files.items() if path in self._found.changed}
            self._held.update(missing)
            if author and (self._found.changed or missing):
                self._take_missing(missing, notes, author)
                self._take_files([path for path in new if path in self.folder.files], notes, author)
                self._state = self._ask(None)
                notes = {note.id: note for note in self._state.notes or ()}
            self._write_out(notes)
        if self._state.notes is not None or self._found.restamped:
            self.folder.save_manifest(self._manifest)
        self.report.notes = len(self._tracked)
        self.report.conflicts = sorted({path for path in self._found.copies if path in self.folder.files})
        return self.report

    @contextmanager
    def _trying(self, path: str) -> Iterator[None]:
        """One file's fault must not cost the others."""
        try:
            yield
        except StoreError:
            raise
        except (BackstoryError, OSError) as error:
            self.report.errors.append(problem(path, error))
            self._manifest.mark = None

    def _drop_forgotten(self) -> None:
        forgotten, found = set(self._state.forgotten), self._found
        owners = {path: id for id, path in found.files.items()}
        gone = {path: id for path, id in (found.named | owners).items() if id in forgotten}
        stems = {self._tracked[id].path[:-3] for id in forgotten if id in self._tracked}
        for path in gone:
            with self._trying(path):
                self.folder.remove(path)
                self.report.removed += 1
            found.changed.pop(path, None)
        for id in forgotten:
            if found.files.pop(id, None) not in self.folder.files:
                self._tracked.pop(id, None)
        # A path is made of its note's first words, and files that will not be written again may link to it.
        for path in [*found.changed, *found.copies] if stems else ():
            with self._trying(path):
                self._unlink_from(path, stems)

    def _unlink_from(self, path: str, stems: set[str]) -> None:
        if path in self.folder.files:
            content = read_at_most(self.folder.root / path, MAX_FILE)
            links = {f'"[[{stem}]]"'.encode() for stem in stems}
            clean = re.sub(
                rb'"\[\[[^\n"]*\]\]"', lambda link: b'""' if link[0] in links else link[0], content
            )
            if clean != content:
                self.folder.write(path, clean, flush=True)
                if path in self._found.changed:
                    self._found.changed[path] = clean

    def _take_missing(self, missing: list[str], notes: dict[str, Note], author: Author) -> None:
        is_emptied = not self._found.files and (INDEX not in self.folder.files or len(missing) > 1)
        if is_emptied and missing:
            self.report.warnings.append(
                "Every note's file was gone. They were written again, and nothing was archived."
            )
        for id in missing:
            tracked, note = self._tracked[id], notes.get(id)
            with self._trying(tracked.path):
                if self.folder.is_behind_closed(tracked.path):
                    raise InputError(
                        "A link or an unreadable folder is in its place, so the note was left alone."
                    )
                if self._found.unreadable:
                    continue  # one of those may be this note's file, moved
                if note and note.status != "archived" and tracked.version and not is_emptied:
                    self._archive(note, tracked, author)
                del self._tracked[id]
                self._held.remove(id)

    def _archive(self, note: Note, tracked: Tracked, author: Author) -> None:
        if self._state.read_only:
            why = "the store is read-only"
            if author == "agent":  # nobody reads this report, and a person's sync may be allowed to
                raise InputError(f"It was deleted, but {why}.")
        elif (note.version, note.path) != (tracked.version, tracked.path):
            why = "its note has changed in the store"
        elif note.status == "superseded":
            why = "a superseded note stays, to lead to its successor (`backstory forget` erases one)"
        else:
            self._transport.call("archive", Note, id=note.id, version=note.version, author=author)
            self.report.archived.append(tracked.path)
            return
        self.report.warnings.append(f"{tracked.path} was deleted, but {why}. It was written again.")

    def _take_files(self, new: list[str], notes: dict[str, Note], author: Author) -> None:
        files, changed = self._found.files, self._found.changed
        for path in new:
            files[id := new_note_id()], self._tracked[id] = path, Tracked(path)
            self._held.add(id)
        if new or self.is_new:
            self.folder.save_manifest(self._manifest)
        stored = [(id, note.path) for id, note in notes.items()]
        names = pages.Names([*stored, *((id, was.path) for id, was in self._tracked.items()), *files.items()])
        # Old notes first, which may leave a path free; and among the new, those that others supersede.
        due = [
            (id not in notes, b"supersedes" in changed[path], path, id)
            for id, path in files.items()
            if path in changed
        ]
        for *_, path, id in sorted(due):
            with self._trying(path):
                self._take_file(id, path, names, notes, author)
                self._held.remove(id)

    def _take_file(
        self, id: str, path: str, names: pages.Names, notes: dict[str, Note], author: Author
    ) -> None:
        text = markdown.decoded(self._found.changed[path])
        document, tracked = markdown.parse(text), self._tracked.get(id)
        file, older = pages.read_note(path, document), names.superseded_in(document)
        # A copy bears the links of its original, which stay with the original.
        original = notes.get(self._found.named.get(path, id))
        had = set(
            tracked.supersedes if tracked and tracked.version else original.supersedes if original else ()
        )
        taken: Taken = self._transport.call(
            "take_file",
            cast(Any, Taken),
            id=id,
            file=file,
            version=tracked and max(tracked.version, 1),
            link=sorted(older - had),
            unlink=sorted(had - older) if file.whole and tracked and tracked.version else [],
            restore=not tracked and not self.is_new,
            author=author,
        )
        if taken == "conflict":
            copy = conflict_copy_of(path, id, content := redact(text).encode())
            self.folder.write(copy, content, flush=True)
            self._found.copies.append(copy)
        elif taken not in ("unchanged", "forgotten"):
            getattr(self.report, taken).append(path)
        note = notes.get(id)
        if note and tracked and tracked.version == note.version and pages.alters_status(document, note):
            self.report.warnings.append(
                f"{path}: Its `status` was put back, since the sync writes that. Delete the file to archive "
                "the note, or use `backstory restore` or `backstory review`."
            )

    def _write_out(self, notes: dict[str, Note]) -> None:
        shown = {id: note for id, note in notes.items() if note.status != "archived"}
        paths, files = {id: note.path for id, note in shown.items()}, self._found.files
        self._manifest.mark = None if self._held or self.report.errors else self._state.mark
        for id in files.keys() - shown.keys() - self._held:
            with self._trying(files[id]):
                if id not in notes and id not in self._state.forgotten:
                    raise InputError("The store does not have this note. Take out its `id` to add it again.")
                self.folder.remove(files[id])
                self._tracked.pop(id, None)
                self.report.removed += 1
        due = [note for id, note in shown.items() if id not in self._held]
        blocked = {
            note.id for note in due if files.get(note.id) != note.path and note.path in self.folder.files
        }
        # A file may be waiting for another to leave its path.
        for note in sorted(due, key=lambda note: (note.id not in files, note.id in blocked)):
            with self._trying(note.path):
                self._write_note(note, paths)
        listed = [note for note in shown.values() if note.status in ("current", "pending")]
        index = render_index(listed, self._state.read_only).encode()
        with self._trying(INDEX):
            if INDEX not in self.folder.files or _start_of(self.folder.root / INDEX, len(index) + 1) != index:
                self.folder.write(INDEX, index)

    def _write_note(self, note: Note, paths: dict[str, str]) -> None:
        path, tracked = self._found.files.get(note.id), self._tracked.get(note.id)
        rendered = pages.render(note, paths)
        rendering, is_untouched = (
            digest(rendered.encode()),
            path == note.path and path not in self._found.changed,
        )
        if tracked and tracked.rendering == rendering and is_untouched:
            tracked.version = note.version
            return
        content = old = b""
        if path:
            old = self._found.changed.get(path) or read_at_most(self.folder.root / path, MAX_FILE)
            typed = markdown.parse(text := markdown.decoded(old))
            is_right = pages.say_the_same(typed, markdown.parse(rendered)) and redact(text) == text
            content = old if is_right else pages.render(note, paths, pages.foreign_lines(typed)).encode()
        content, path = content or rendered.encode(), path or note.path
        if not old and path in self.folder.files:
            raise InputError(f"The note {note.id} belongs here, where another file lies. Move that file.")
        if content != old:
            self.folder.write(path, content)
            self.report.written += 1
        tracked = self._tracked[note.id] = Tracked(
            path, note.version, digest(content), None, rendering, note.supersedes
        )
        if path != note.path:
            self._make_way(note.path)
            self.folder.move(path, note.path)
            tracked.path = self._found.files[note.id] = note.path

    def _make_way(self, path: str) -> None:
        """Two notes may have swapped their paths."""
        if path not in self.folder.files:
            return
        id = next((id for id, its in self._found.files.items() if its == path), None)
        if id is None or id in self._held:
            raise InputError("A renamed note belongs here, where another file lies. Move that file.")
        self._found.files[id] = aside = f"{path[:-3]}-{id[2:]}.md"
        self.folder.move(path, aside)
