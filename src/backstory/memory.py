"""The Python API: a line for each operation."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from backstory.home import data_folder, expanded
from backstory.model.code import CodeMap
from backstory.model.days import whole_day
from backstory.model.dreams import Dream
from backstory.model.errors import InputError
from backstory.model.exchanges import TaskContext
from backstory.model.graph import Touches
from backstory.model.notes import Author, Evidence, Layer, Note, NoteKind, TaskState
from backstory.model.origins import Why
from backstory.model.projects import KnownProject, Place
from backstory.model.results import (
    Brief,
    Conflict,
    Detail,
    Exported,
    Forgotten,
    Hit,
    Merged,
    Recorded,
    Session,
)
from backstory.model.scopes import Caller
from backstory.model.sharing import Shared
from backstory.model.themes import Theme
from backstory.model.work import Standing, WrapUp
from backstory.routing.opening import AsRole, open_at
from backstory.routing.outside import Outside, search_with
from backstory.transport import Transport

if TYPE_CHECKING:  # these are slow to import, and seldom needed
    from backstory.importing import ImportReport
    from backstory.routing.workplace import Workplace
    from backstory.vault import SyncReport


class Memory:
    """One store, as one caller sees it. Get it from `Memory.open()`. Threads may share it.

    A `project` is a name, a remote such as `github.com/owner/repository`, or a session's folder.
    A time is a `datetime` or an ISO 8601 string, and without a zone it is UTC. A day in `until`, `as_of`,
    `known_at` or `expires` means its end. An `author` of "agent" marks a language model's words.
    A `version` that is no longer the note's raises `ConflictError`.
    """

    def __init__(
        self,
        transport: Transport,
        as_role: AsRole | None = None,
        workplace: "Workplace | None" = None,
        role: str | None = None,
        outside: Outside | None = None,
        data: Path | None = None,
    ) -> None:
        self._outside, self._data = outside, data
        self._transport, self._call, self._workplace = transport, transport.call, workplace
        self._as_role: AsRole = as_role or (lambda _: transport)
        self._role = role

    @classmethod
    def open(
        cls,
        location: str | os.PathLike[str] | None = None,
        *,
        key: str | None = None,
        agent: str | None = None,
        store: str | None = None,
        at: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Open the coding clients' own memory, a data folder, a postgresql:// URL or a server's URL.

        A server takes a `key`, by default BACKSTORY_KEY. `agent` names a role, and `store` a store.
        `at` is the working folder, whose mapping chooses the store and whose `backstory.toml` applies.
        Without a `location` it is the current one.
        """
        from backstory.routing.workplace import Workplace

        at = at or (None if location else ".")
        folder = str(Path(expanded(at)).absolute()) if at else None
        if folder and not Path(folder).is_dir():
            raise InputError(f"`at` names {folder}, and there is no such folder.")
        caller = Caller(agent=agent, folder=folder, store=store)
        transport, as_role = open_at(location, caller, key)
        if "://" in str(location):
            return cls(transport, as_role, Workplace(Path(data_folder()), folder) if folder else None, agent)
        data = Path(expanded(location or data_folder()))
        return cls(transport, as_role, Workplace(data, folder), agent, Outside(data, caller), data)

    def _freshen(self, project: str | None = None) -> None:
        """Look at the code on this machine, against which a read is checked."""
        if self._workplace:
            self._workplace.freshen(self._transport, project)

    def _here(self) -> Place | None:
        return self._workplace.place() if self._workplace else None

    def record(self, turns: Iterable[Mapping[str, object]], *, project: str | None = None) -> Recorded:
        """Add mappings with `text`, and optionally `id`, `session`, `time` and `speaker`, to history.

        They are redacted, and searchable when this returns. One that is there already is counted as known.
        """
        return self._call("record", Recorded, turns=turns, project=project)

    def save_exchange(
        self,
        user: str,
        assistant: str,
        *,
        session: str | None = None,
        id: str | None = None,
        project: str | None = None,
    ) -> Recorded:
        """Add a request and its answer to history, once: it is known by its `id`, or else by its words."""
        return self._call(
            "save_exchange", Recorded, user=user, assistant=assistant, session=session, id=id, project=project
        )

    def remember(
        self,
        text: str,
        *,
        kind: NoteKind | None = None,
        project: str | None = None,
        layer: Layer | None = None,
        supersedes: str | None = None,
        subject: str | None = None,
        reasons: Sequence[str] = (),
        rejected: Sequence[str] = (),
        valid_from: datetime | str | None = None,
        expires: datetime | str | None = None,
        evidence: Sequence[Evidence] = (),
        path: str | None = None,
        author: Author = "person",
    ) -> Note:
        """Save a note: the project's if one is named, else shared.

        It replaces what it `supersedes`, and the note of its scope with the same `subject`.
        Without a `kind` it is a fact, or of the kind of what it `supersedes`.
        `layer` or `path` puts it elsewhere, such as among the user's or the role's own notes.
        `reasons` and `rejected` are a decision's grounds, and the alternatives that were turned down.
        It holds from `valid_from`, by default now, until it `expires`.
        Give `author="agent"` for a language model's words, so that its rules wait for review.
        """
        self._freshen(project)  # the code as the note knew it
        return self._call(
            "remember",
            Note,
            text=text,
            kind=kind,
            project=project,
            layer=layer,
            supersedes=supersedes,
            subject=subject,
            reasons=reasons,
            rejected=rejected,
            valid_from=valid_from,
            expires=whole_day(expires),
            evidence=evidence,
            path=path,
            author=author,
        )

    def edit(
        self,
        id: str,
        text: str | None = None,
        *,
        version: int | None = None,
        kind: NoteKind | None = None,
        path: str | None = None,
        subject: str | None = None,
        reasons: Sequence[str] | None = None,
        rejected: Sequence[str] | None = None,
        expires: datetime | str | None = None,
        author: Author = "person",
    ) -> Note:
        """Correct a note. None keeps a field; "", [] and "never" clear it. `version` is the one read."""
        return self._call(
            "edit",
            Note,
            id=id,
            text=text,
            version=version,
            kind=kind,
            path=path,
            subject=subject,
            reasons=reasons,
            rejected=rejected,
            expires=whole_day(expires),
            author=author,
        )

    def history(self, id: str) -> list[Note]:
        """List a note's versions, the oldest first."""
        return self._call("history", list[Note], id=id)

    def diff(self, id: str, old: int | None = None, new: int | None = None) -> str:
        """Return a unified diff of two versions, by default of the last two."""
        return self._call("diff", str, id=id, old=old, new=new)

    def archive(self, id: str, *, version: int | None = None, author: Author = "person") -> Note:
        """Retire a note that has no successor. `version` is the one read."""
        return self._call("archive", Note, id=id, version=version, author=author)

    def supersede(self, id: str, by: str, *, author: Author = "person") -> Note:
        """Retire a note in favour of one that is there."""
        return self._call("supersede", Note, id=id, by=by, author=author)

    def restore(self, id: str, *, version: int | None = None, author: Author = "person") -> Note:
        """Make a note current again, and with `version` bring back what that version said."""
        return self._call("restore", Note, id=id, version=version, author=author)

    def approve(self, id: str, *, version: int | None = None) -> Note:
        """Give the person's word for a pending note. `version` is the one that they read."""
        return self._call("approve", Note, id=id, version=version)

    def reject(self, id: str) -> Note:
        """Archive a pending note."""
        return self._call("reject", Note, id=id)

    def conflicts(self, *, project: str | None = None) -> list[Conflict]:
        """List pairs of current notes that nobody linked, and that may contradict each other."""
        return self._call("conflicts", list[Conflict], project=project)

    def tasks(self, *, project: str | None = None, closed: bool = False) -> list[Note]:
        """List tasks by state. `closed` adds the done and the cancelled."""
        return self._call("tasks", list[Note], project=project, closed=closed)

    def add_task(
        self,
        text: str,
        *,
        project: str | None = None,
        next_step: str | None = None,
        blockers: Sequence[str] = (),
    ) -> Note:
        """Put an open task on the board: the project's if one is named, else shared."""
        return self._call(
            "add_task", Note, text=text, project=project, next_step=next_step, blockers=blockers
        )

    def claim_task(self, id: str, holder: str, *, take_over: bool = False) -> Note:
        """Take a task. If another holds it, this raises `ConflictError`."""
        return self._call("claim_task", Note, id=id, holder=holder, take_over=take_over)

    def update_task(
        self,
        id: str,
        *,
        state: TaskState | None = None,
        next_step: str | None = None,
        blockers: Sequence[str] | None = None,
        release: bool = False,
        holder: str | None = None,
        version: int | None = None,
    ) -> Note:
        """Change a task. None keeps a field. Name your `holder`, and a task that another holds is refused."""
        return self._call(
            "update_task",
            Note,
            id=id,
            state=state,
            next_step=next_step,
            blockers=blockers,
            release=release,
            holder=holder,
            version=version,
        )

    def outcome(self, id: str, *, worked: bool) -> Standing:
        """Report that a note, or a turn such as a suggested fix, worked or failed."""
        return self._call("outcome", Standing, id=id, worked=worked)

    def wrap_up(
        self,
        *,
        done: Sequence[str] = (),
        learned: Sequence[str] = (),
        avoid: Sequence[str] = (),
        decided: Sequence[str] = (),
        next: Sequence[str] = (),
        project: str | None = None,
        session: str | None = None,
        author: Author = "person",
    ) -> WrapUp:
        """Save what a session did, learned and left to do: all of it or nothing."""
        return self._call(
            "wrap_up",
            WrapUp,
            done=done,
            learned=learned,
            avoid=avoid,
            decided=decided,
            next=next,
            project=project,
            session=session,
            author=author,
        )

    def projects(self) -> list[KnownProject]:
        """List the projects, each with its aliases and its counts of sessions and notes."""
        return self._call("projects", list[KnownProject])

    def rename_project(self, project: str, name: str) -> KnownProject:
        """Give a project another name. Its notes' paths follow, and the old name still finds it."""
        return self._call("rename_project", KnownProject, project=project, name=name)

    def merge_projects(self, project: str, into: str) -> KnownProject:
        """Make two projects one. Nothing is lost, but they cannot be parted again."""
        return self._call("merge_projects", KnownProject, project=project, into=into)

    def search(
        self,
        query: str,
        *,
        project: str | None = None,
        limit: int = 10,
        now: datetime | str | None = None,
        only_project: bool = False,
        client: str | None = None,
        kind: str | None = None,
        file: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        as_of: datetime | str | None = None,
        known_at: datetime | str | None = None,
        explain: bool = False,
        sources: bool = True,
    ) -> list[Hit]:
        """Return the best hits, the `project`'s first. `now` dates the question, as for "yesterday".

        `kind` is `turn`, `note`, a turn's form such as `prompt`, or a note's kind. `file` keeps what touched
        or names that file. `as_of` asks what was true then, and `known_at` what the store knew then.
        Without a filter, outside sources are asked too, unless `sources` is false. One that fails is logged.
        """
        self._freshen(project)
        hits, unheard = search_with(
            self._outside if sources else None,
            self._transport,
            query=query,
            project=project,
            limit=limit,
            now=now,
            only_project=only_project,
            client=client,
            kind=kind,
            file=file,
            since=since,
            until=whole_day(until),
            as_of=whole_day(as_of),
            known_at=whole_day(known_at),
            explain=explain,
        )
        for why in unheard:
            logging.getLogger("backstory").warning(why)
        return hits

    def suggest(self, prompt: str, *, project: str | None = None, now: datetime | str | None = None) -> str:
        """Return what the prompt hook would add to a prompt; "" for silence."""
        return self._call("suggest", Brief, prompt=prompt, project=project, now=now).text

    def brief(self, project: str | None = None, *, tokens: int | None = None) -> str:
        """Return what a new session in the project would be told; "" if there is nothing to say.

        `tokens` is its budget, by default the setting `brief_tokens`.
        """
        return self._call("brief", Brief, project=project, tokens=tokens).text

    def context_for(
        self, task: str, *, project: str | None = None, tokens: int | None = None, limit: int = 5
    ) -> TaskContext:
        """Return what an agent needs before a task: the brief, and the hits that bear on the task."""
        return self._call("context_for", TaskContext, task=task, project=project, tokens=tokens, limit=limit)

    def show(self, id: str, *, offset: int = 0, limit: int | None = None) -> Detail:
        """Return a note, a turn among its neighbours, or a session with its turns.

        `offset` and `limit` page through a session's turns, and the result's `more` is the next offset.
        """
        self._freshen()
        return self._call("show", Detail, id=id, offset=offset, limit=limit, here=self._here())

    def notes(
        self,
        *,
        kind: NoteKind | None = None,
        project: str | None = None,
        retired: bool = False,
        pending: bool = False,
        stale: bool = False,
        limit: int | None = None,
        as_of: datetime | str | None = None,
        known_at: datetime | str | None = None,
    ) -> list[Note]:
        """List notes, the newest first. `retired` adds what no longer holds; `pending` keeps what waits.

        `stale` keeps those whose code has changed or gone.
        `as_of` lists what was true then, and `known_at` answers as the store would have then.
        """
        self._freshen(project)
        return self._call(
            "notes",
            list[Note],
            kind=kind,
            project=project,
            retired=retired,
            pending=pending,
            stale=stale,
            here=self._here(),
            limit=limit,
            as_of=whole_day(as_of),
            known_at=whole_day(known_at),
        )

    def sessions(
        self, *, project: str | None = None, client: str | None = None, limit: int | None = None
    ) -> list[Session]:
        """List sessions, the latest first."""
        return self._call("sessions", list[Session], project=project, client=client, limit=limit)

    def why(self, file: str | os.PathLike[str], *, project: str | None = None, limit: int = 20) -> Why:
        """Return the sessions, commits and notes behind a file, given by its path or its name."""
        return self._call("why", Why, file=os.fspath(file), project=project, limit=limit)

    def touches(
        self,
        name: str,
        *,
        project: str | None = None,
        as_of: datetime | str | None = None,
        known_at: datetime | str | None = None,
        limit: int = 20,
    ) -> Touches:
        """Return the themes, notes and sessions that touch a file, symbol, service, library or ticket."""
        return self._call(
            "touches",
            Touches,
            name=name,
            project=project,
            as_of=whole_day(as_of),
            known_at=whole_day(known_at),
            limit=limit,
        )

    def code_map(
        self, task: str = "", *, project: str | None = None, path: str | None = None, tokens: int = 1000
    ) -> CodeMap:
        """Return the part of a codebase that bears on a task, by default of the working folder's."""
        if self._workplace is None:
            if not project:
                raise InputError("Name a `project`, or give `Memory.open` the working folder as `at`.")
            return self._call("code_map", CodeMap, project=project, task=task, path=path, tokens=tokens)
        return self._workplace.code_map(self._transport, project, task=task, path=path, tokens=tokens)

    def themes(self, *, project: str | None = None, limit: int | None = None) -> list[Theme]:
        """List the pieces of work, the latest first."""
        return self._call("themes", list[Theme], project=project, limit=limit)

    def dream(
        self,
        *,
        apply: bool = False,
        sessions: Sequence[str] = (),
        project: str | None = None,
        again: bool = False,
        steering: str = "",
        model: str | None = None,
        use_model: bool = True,
    ) -> Dream:
        """Read the sessions not yet dreamed, or those chosen, into a change set. `apply` applies it too."""
        dream = self._call(
            "dream",
            Dream,
            sessions=sessions,
            project=project,
            again=again,
            steering=steering,
            model=model,
            use_model=use_model,
        )
        return self.apply_dream(dream.id) if apply and dream.changes else dream

    def dreams(self, *, waiting: bool = False, limit: int | None = 20) -> list[Dream]:
        """List dreams without their changes, the latest first. `waiting` keeps those not yet settled."""
        return self._call("list_dreams", list[Dream], waiting=waiting, limit=limit)

    def show_dream(self, id: str | None = None) -> Dream:
        """Return a dream with its changes, by default the latest that has any."""
        return self._call("show_dream", Dream, id=id)

    def apply_dream(self, id: str | None = None, *, changes: Sequence[int] = ()) -> Dream:
        """Apply its changes, or those numbered, skipping notes that were edited since."""
        from backstory.routing.policies import project_policies

        policies = project_policies(self._transport, self._role)
        return self._call("apply_dream", Dream, id=id, changes=changes, policies=policies)

    def discard_dream(self, id: str | None = None, *, changes: Sequence[int] = ()) -> Dream:
        """Turn down its changes, or those numbered. No later dream proposes them again."""
        return self._call("discard_dream", Dream, id=id, changes=changes)

    def undo_dream(self, id: str | None = None, *, changes: Sequence[int] = ()) -> Dream:
        """Take back its changes, or those numbered, skipping notes that were edited since."""
        return self._call("undo_dream", Dream, id=id, changes=changes)

    def forget(
        self,
        id: str | None = None,
        *,
        project: str | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> Forgotten:
        """Erase a note, a turn, a session, a project or everything, for good. `dry_run` only counts."""
        erased = self._call(
            "forget", Forgotten, id=id, project=project, everything=everything, dry_run=dry_run
        )
        return erased if dry_run else self._clear_copies(erased)

    def _clear_copies(self, erased: Forgotten) -> Forgotten:
        from backstory.vault.forgetting import clear_copies

        return clear_copies(erased, self._as_role, self._data)

    def share(self, id: str, *, to: str | None = None, dry_run: bool = False) -> Shared:
        """Send one note or session to a connected server's store. `to` names it, if there are several."""
        from backstory.routing.sharing import share

        return share(self._transport, id, to=to, dry_run=dry_run)

    def export(self, path: str | os.PathLike[str]) -> Exported:
        """Write everything to one file. A name that ends in .gz packs it."""
        return self._call("export", Exported, path=str(Path(expanded(path)).absolute()))

    def import_export(self, path: str | os.PathLike[str], *, dry_run: bool = False) -> Merged:
        """Merge an export into this store. A damaged one imports nothing."""
        merged = self._call(
            "import_export", Merged, path=str(Path(expanded(path)).absolute()), dry_run=dry_run
        )
        if merged.erased.items and not dry_run:
            return replace(merged, erased=self._clear_copies(merged.erased))
        return merged

    def import_notes(
        self, path: str | os.PathLike[str], *, project: str | None = None, dry_run: bool = False
    ) -> "ImportReport":
        """Take in the notes that another tool keeps, or a folder of markdown. A repeat adds nothing."""
        from backstory.importing import import_notes

        return import_notes(self._transport, Path(path), project=project, dry_run=dry_run)

    def sync_vault(
        self, folder: str | os.PathLike[str] | None = None, *, author: Author = "person"
    ) -> "SyncReport":
        """Bring a folder of markdown files and the notes in step. The folder is remembered."""
        from backstory import vault

        place = Path(folder) if folder else None
        return vault.sync(self._transport, place, author=author, data=self._data)

    def close(self) -> None:
        """Let go of the store's files and connections. The end of a `with` block does this."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
