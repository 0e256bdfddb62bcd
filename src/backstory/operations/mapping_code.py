"""Keep the map of each codebase, and hand out slices of it. The survey itself runs where the code is."""

from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Annotated

from pydantic import Field
from sqlalchemy import Select, delete, func, select, update

from backstory.model import paths
from backstory.model.code import Baseline, CodeMap, Part, Round, Surveyed, SurveyedFile
from backstory.model.errors import InputError, NotFoundError
from backstory.model.projects import Place
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.validation import MAX_ITEMS, MAX_QUERY, Count, Name, Text
from backstory.operations.context import Context, operation
from backstory.operations.searching import standpoint_in
from backstory.operations.upkeep import paused
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.recall.code_map import file_parts, fitted, folder_parts, for_task, short, terms_for
from backstory.store import schema
from backstory.store import surveys as kept
from backstory.store.projects import ensure_project, find_project, require_project
from backstory.store.schema.code import code_files
from backstory.store.schema.code import surveys as table
from backstory.store.visibility import within_reach

TOKENS, LEAST_TOKENS = 1000, 200


@operation
def code_map(
    context: Context,
    *,
    project: Name | Place,
    task: Text = "",
    path: Name | None = None,
    tokens: Count = TOKENS,
) -> CodeMap:
    """Give the files that bear on a task, or with no task the main parts. `path` narrows it."""
    if tokens < LEAST_TOKENS:
        raise InputError(f"A map needs at least {LEAST_TOKENS} tokens. Ask for more.")
    folder, task = standpoint_in(context, project).folder, task[:MAX_QUERY].strip()
    with context.store.read() as connection:
        found = require_project(connection, project)
        if (seen := kept.in_view(connection, context.caller.owner, folder).get(found.id)) is None:
            raise NotFoundError(f"{found.name} has no map. Run `backstory map` in a git checkout of it.")
        survey = connection.execute(select(table).where(table.c.id == seen.id)).one()
        columns = (code_files.c[name] for name in ("path", "purpose", "terms", "outline", "changed"))
        there = select(*columns).where(code_files.c.survey_id == survey.id, code_files.c.hash.is_not(None))
        files = sorted(connection.execute(there), key=lambda file: file.path)
    present = {file.path for file in files}
    commits = [[one for one in its if one in present] for _, its in survey.commits]
    if within := _inside(path, survey.folder):
        files = [file for file in files if f"{file.path}/".startswith(within)]
        if not files:
            raise NotFoundError(f"The map of {found.name} has nothing at {path!r}. Give a path from its top.")
    folders: list[Part] = []
    if task and files:
        files = for_task(files, task, context.searcher.models)
    elif within[:-1] not in present:
        folders, files = folder_parts(files, within)
    heading = f"Map of {found.name}" + (f" on {survey.branch}" if survey.branch else "")
    parts, text = fitted(heading, chain(folders, file_parts(files, task, commits)), tokens)
    left_out = len(folders) + len(files) - len(parts)
    spent = estimate_tokens(text) if text else 0
    return CodeMap(found.name, survey.branch, tuple(parts), text, spent, left_out, bool(survey.stamp))


def _inside(path: str | None, top: str) -> str:
    """Return the path from the top with a slash after it, or nothing for the top itself."""
    path = f"{paths.normal(path or '.')}/".removeprefix(f"{paths.normal(top)}/")
    return "" if path == "./" else path


@operation
def surveys(context: Context) -> list[Surveyed]:
    """List the caller's checkouts that have a map, the latest to change first."""
    with context.store.read() as connection:
        return [Surveyed(*row) for row in connection.execute(_surveys_of(context.caller))]


@lru_cache(maxsize=64)  # every search asks, and building this takes longer than running it
def _surveys_of(caller: Caller) -> Select[str, str, bool, str, int]:
    sessions = schema.sessions
    count = select(func.count()).where(
        sessions.c.project_id == table.c.project_id, within_reach(sessions, caller)
    )
    return (
        select(
            table.c.folder, schema.projects.c.name, table.c.present, table.c.stamp, count.scalar_subquery()
        )
        .join_from(table, schema.projects)
        .where(table.c.owner == caller.owner)
        .order_by(table.c.time.desc(), table.c.id)
    )


@operation
def capture_baseline(
    context: Context, *, folder: Name, project: Place, create: bool = False
) -> Baseline | None:
    """Say what is known of a checkout. Null during a pause, and for an unknown project without `create`."""
    if paused(context):
        return None
    caller, sessions = context.caller, schema.sessions
    if create:
        with context.store.write() as connection:
            ensure_project(connection, project)
    with context.store.read() as connection:
        if (found := find_project(connection, project)) is None:
            return None
        its = (sessions.c.project_id == found.id, within_reach(sessions, caller))
        known = Baseline(
            sessions=connection.execute(select(func.count()).where(*its)).scalar_one(),
            worked_on=tuple(kept.branches_worked_on(connection, caller, found.id)),
        )
        own = select(table).where(kept.at(caller.owner, folder), table.c.project_id == found.id)
        if (survey := connection.execute(own).first()) is None:
            return known
        stored = select(code_files.c.path, code_files.c.signature, code_files.c.hash)
        rows = connection.execute(stored.where(code_files.c.survey_id == survey.id))
        files = {path: (signature, hash) for path, signature, hash in rows}
        branches = kept.branches_of(connection, survey.id)
        return replace(known, head=survey.head, time=survey.time, files=files, branches=branches)


@operation
def capture_code(
    context: Context,
    *,
    folder: Name,
    project: Place,
    files: Annotated[tuple[SurveyedFile, ...], Field(max_length=MAX_ITEMS)] = (),
    ending: Round | None = None,
) -> None:
    """Take in what a survey found in the checkout at `folder`."""
    clean = [(one, terms_for(one)) for one in map(_redacted, files) if one]
    clean = [(replace(one, purpose=short(one.purpose)), terms) for one, terms in clean]
    if ending:
        secret = _secret({*chain(*ending.commits.values()), *ending.branches, ending.branch or ""})
        ending = replace(
            ending,
            branch=None if ending.branch in secret else ending.branch,
            branches={name: one for name, one in ending.branches.items() if name not in secret},
            commits={
                key: tuple(one for one in its if one not in secret) for key, its in ending.commits.items()
            },
        )
    with context.store.write(repeatable=True) as connection:
        # If the project was forgotten meanwhile, it stays so.
        if found := find_project(connection, project):
            now, linked = context.clock(), project.worktree is not None
            id = kept.begin(connection, context.caller.owner, folder, found.id, linked, now)
            kept.put_files(connection, id, clean)
            if ending:
                kept.end(connection, id, ending, now)


@operation
def capture_absence(context: Context, *, folder: Name, erase: bool = False) -> None:
    """Say that a checkout is not here, so that it marks nothing. A worktree's map is erased."""
    its = kept.at(context.caller.owner, folder)
    with context.store.write() as connection:
        connection.execute(delete(table).where(its, *([] if erase else [table.c.linked])))
        connection.execute(update(table).where(its).values(present=False))


def _secret(names: set[str]) -> set[str]:
    joined = "\n".join(names)
    return set() if redact(joined) == joined else {name for name in names if redact(name) != name}


def _redacted(file: SurveyedFile) -> SurveyedFile | None:
    """None where the path itself is secret."""
    earlier = (name for version in file.versions for name in version.symbols or ())
    texts = (text for one in file.symbols for text in (one.name, one.summary))
    secret = _secret({file.path, file.moved_to or "", file.purpose, *earlier, *texts})
    if not secret or file.path in secret:
        return None if secret else file
    return replace(
        file,
        purpose=redact(file.purpose),
        moved_to=None if file.moved_to in secret else file.moved_to,
        symbols=tuple(
            replace(one, summary=redact(one.summary)) for one in file.symbols if one.name not in secret
        ),
        versions=tuple(
            replace(one, symbols=one.symbols and {k: v for k, v in one.symbols.items() if k not in secret})
            for one in file.versions
        ),
    )
