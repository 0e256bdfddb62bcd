from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from backstory.cli import options, stores
from backstory.cli.terminal import can_ask, notice, print_json, say_done, warn
from backstory.cli.wording import one_line, short_path
from backstory.home import data_folder
from backstory.model.errors import InputError
from backstory.model.projects import Place
from backstory.model.results import Detail, Forgotten
from backstory.model.scopes import Caller
from backstory.model.wording import count
from backstory.transport import Transport


@click.command()
@click.argument("id", required=False)
@options.project_option("Erase this project's sessions and notes. New work in it is captured again.")
@click.option("--everything", is_flag=True, help="Erase all sessions and notes in the store.")
@click.option("--scrub", is_flag=True, help="Erase nothing more, but finish clearing the store's files.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Required without a terminal.")
@options.agent_option
@options.json_option
def forget(
    id: str | None,
    project: str | Place | None,
    everything: bool,
    scrub: bool,
    yes: bool,
    caller: Caller,
    as_json: bool,
) -> None:
    """It leaves the store, its indexes and the vault, and no later ingest or import brings it back.
    The clients' own transcripts are not touched.
    """
    id = id and id.strip()
    if sum(map(bool, (id, project, everything, scrub))) != 1:
        raise click.UsageError("Give one of ID, --project and --everything. Nothing was erased.")
    transport = stores.open_here(caller)
    target: dict[str, Any] = {"id": id, "project": project, "everything": everything}
    if scrub:
        erased = transport.call("forget_remains", Forgotten)
    else:
        erased = transport.call(
            "forget", Forgotten, **(target if yes else _confirmed(transport, target, caller))
        )
    erased = clear_copies(erased, caller)
    if as_json:
        print_json(erased)
    elif not scrub:
        say_done(f"Erased {listed(erased)}.")
    elif erased.scrubbed:
        say_done("Cleared what can be." if erased.remains else "The store's files are clear.")
    if everything:
        _name_other_stores()
    report_remains(erased)


def clear_copies(erased: Forgotten, caller: Caller) -> Forgotten:
    from backstory.vault import forgetting

    return forgetting.clear_copies(erased, lambda role: stores.open_here(replace(caller, agent=role)))


def listed(erased: Forgotten) -> str:
    counts = {"project": erased.projects, "session": erased.sessions, "turn": erased.turns}
    parts = [count(number, noun) for noun, number in counts.items() if number]
    if erased.notes:
        derived = f" ({erased.derived:,} made from it)" * bool(erased.derived)
        parts.append(count(erased.notes, "note") + derived)
    if erased.states:
        parts.append(f"the resumable state of {count(erased.states, 'session')}")
    files = {"vault file": erased.vault_files, "whole backup": erased.backups}
    *first, last = parts + [count(number, noun) for noun, number in files.items() if number] or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def report_remains(erased: Forgotten) -> None:
    notice(
        "Out of Backstory's reach, and may still hold it: the clients' own transcripts, git history, "
        "files that notes were imported from, other machines and your own backups."
    )
    for path in erased.exports:
        notice(f"So may the copy {short_path(path)}{'' if Path(path).exists() else ', wherever it is now'}.")
    if erased.backups:
        notice("The backups in the store's folder are gone. `backstory backup` makes a new one.")
    if erased.remains:
        notice(erased.remains)
    for sentence in erased.unreached:
        warn(sentence)
    if not erased.scrubbed:
        warn(
            "The text can no longer be found, but is still in the store's files: another program is reading "
            "them, or the disk is full. When that has passed, run `backstory forget --scrub`."
        )


def _confirmed(transport: Transport, target: dict[str, Any], caller: Caller) -> dict[str, Any]:
    described = f"all memory of {caller.agent}" if caller.agent else "everything in this store"
    if project := target["project"]:
        described = f'the project "{project.name if isinstance(project, Place) else project}"'
    elif target["id"]:
        detail = transport.call("show", Detail, id=target["id"], limit=0)
        target, described = {"id": detail.session.key if detail.session else detail.id}, _described(detail)
    going = listed(transport.call("forget", Forgotten, **target, dry_run=True))
    if not can_ask():
        again = f"run `backstory forget {target['id']} --yes`" if target["id"] else "add --yes"
        raise InputError(
            f"This would erase {described} for good: {going}. Nothing was erased. To go ahead, {again}."
        )
    notice(f"In all: {going}.")
    if not click.confirm(f"Erase {one_line(described)} for good?", err=True):
        raise InputError("Nothing was erased.")
    return target


def _described(detail: Detail) -> str:
    if detail.note:
        return f'the {detail.kind} "{one_line(detail.note.text, 80)}"'
    if detail.session:
        return f'the session "{one_line(detail.session.title, 80)}"'
    return f'the turn "{one_line(next(turn.text for turn in detail.turns if turn.id == detail.id), 80)}"'


def _name_other_stores() -> None:
    from backstory.settings import load_settings

    if len(names := load_settings(Path(data_folder())).store_names) > 1:
        notice(f"That was one store of {', '.join(names)}. Name another with --store.")
