from collections.abc import Sequence

import click

from backstory.cli import options, stores
from backstory.cli.notes import draw_listed
from backstory.cli.show import draw_note
from backstory.cli.terminal import ID, advice, can_ask, complain, heading, notice, print_json, say, say_done
from backstory.cli.wording import day
from backstory.model.dreams import Dream
from backstory.model.errors import BackstoryError, InputError
from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.results import Conflict
from backstory.model.scopes import Caller
from backstory.model.wording import count
from backstory.transport import Transport

_DONE = {"approve": "Approved", "reject": "Rejected", "supersede": "Retired"}


@click.command()
@click.option("--approve", metavar="ID", multiple=True, help="Put this note in force. Repeat for more.")
@click.option("--reject", metavar="ID", multiple=True, help="Archive this note. Repeat for more.")
@options.project_option("Only this project's.")
@options.agent_option
@options.json_option
def review(
    approve: Sequence[str], reject: Sequence[str], project: str | Place | None, caller: Caller, as_json: bool
) -> None:
    """On a terminal it asks about each in turn. Elsewhere it lists them."""
    if both := set(approve) & set(reject):
        raise InputError(f"{min(both)} cannot be both approved and rejected. Nothing was changed.")
    transport = stores.reach(caller)
    if verdicts := dict.fromkeys(approve, "approve") | dict.fromkeys(reject, "reject"):
        for id in verdicts:  # a mistyped id must stop all of them
            transport.call("history", list[Note], id=id)
        settled = []
        for id, verdict in verdicts.items():
            settled.append(transport.call(verdict, Note, id=id))
            if not as_json:
                _confirm(verdict, settled[-1])
        if as_json:
            print_json(settled)
        return
    pending = transport.call("notes", list[Note], project=project, pending=True)[::-1]
    dreams = transport.call("list_dreams", list[Dream], waiting=True)
    if as_json:
        print_json({"pending": pending, "conflicts": _conflicts(transport, project), "dreams": dreams})
        return
    _go_through_pending(transport, pending)
    conflicts = _conflicts(transport, project)
    _go_through_conflicts(transport, conflicts)
    for one in dreams:
        changes = count(one.counts["waiting"], "change")
        say(
            advice(f"The dream of {day(one.started)} has {changes} waiting: `backstory dream show {one.id}`.")
        )
    if not (pending or conflicts or dreams):
        notice("Nothing waits, and no notes seem to conflict.")


def _conflicts(transport: Transport, project: str | Place | None) -> list[Conflict]:
    return transport.call("conflicts", list[Conflict], project=project)


def _go_through_pending(transport: Transport, pending: list[Note]) -> None:
    if pending:
        heading(f"Waiting for your word: {count(len(pending), 'note')}")
    for note in pending:
        say()
        draw_note(note)
        if replaced := transport.call("displaced", list[Note], id=note.id):
            say("Approving it retires:")
            for old in replaced:
                draw_listed(old, indent=2)
        if verdict := _ask("[a]pprove, [r]eject", {"a": "approve", "r": "reject"}):
            _settle(transport, verdict, note)
    if pending and not can_ask():
        notice("\nSettle one with `backstory review --approve ID` or `backstory review --reject ID`.")


def _go_through_conflicts(transport: Transport, conflicts: list[Conflict]) -> None:
    if conflicts:
        heading(f"Possible conflicts, the newer note first: {len(conflicts):,}")
    retired: set[str] = set()
    for conflict in conflicts:
        newer, older = conflict.newer, conflict.older
        if retired & {newer.id, older.id}:
            continue
        say()
        draw_listed(newer)
        draw_listed(older)
        if keep := _ask("Which holds: the [n]ewer, the [o]lder", {"n": "newer", "o": "older"}):
            kept, other = (newer, older) if keep == "newer" else (older, newer)
            if _settle(transport, "supersede", other, by=kept.id):
                retired.add(other.id)
    if conflicts and not can_ask():
        notice("\nIf one replaces the other, run `backstory archive OLD --by NEW`.")


def _ask(question: str, answers: dict[str, str]) -> str | None:
    if not can_ask():
        return None
    choices = click.Choice([*answers, "s", "q"], case_sensitive=False)
    answer = click.prompt(f"{question}, [s]kip or [q]uit", "s", type=choices, show_choices=False, err=True)
    if answer == "q":
        click.get_current_context().exit()
    return answers.get(answer)


def _settle(transport: Transport, verdict: str, note: Note, **more: str) -> bool:
    """Only the version that was shown is settled. One that fails does not end the review."""
    try:
        _confirm(verdict, transport.call(verdict, Note, id=note.id, version=note.version, **more))
    except BackstoryError as error:
        complain(str(error))
        return False
    return True


def _confirm(verdict: str, note: Note) -> None:
    say_done(f"{_DONE[verdict]} ", (note.id, ID), ".")
