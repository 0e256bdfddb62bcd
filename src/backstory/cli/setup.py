import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

import click
from rich.table import Column

from backstory.cli import options, stores
from backstory.cli.capture import draw_report, prepare_first_ingest, take_in
from backstory.cli.terminal import (
    COMMAND,
    PROJECT,
    QUIET,
    advice,
    can_ask,
    complain,
    dotted,
    fields,
    heading,
    notice,
    print_json,
    say,
    say_done,
    styled,
    table,
)
from backstory.cli.wording import day, one_line, short_path
from backstory.clients.base import Machine
from backstory.clients.registry import CLIENTS
from backstory.clients.wiring import Finding
from backstory.home import data_folder
from backstory.local import wiring_check
from backstory.local.first_look import FirstLook, first_look
from backstory.local.resident import start_resident, stop_resident
from backstory.local.setup import Change, Plan, Refusal, apply, plan_setup, plan_undo
from backstory.model.wording import count


@dataclass
class Outcome:
    """What `--json` prints."""

    clients: list[str]
    changes: list[dict[str, str]]
    refusals: list[Refusal]
    applied: bool = False
    to_do: list[Finding] = field(default_factory=list)
    ingested: object = None


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Required without a terminal.")
@click.option("--dry-run", is_flag=True, help="Show each line that would change, and change nothing.")
@click.option("--undo", is_flag=True, help="Take Backstory out of every client. The store is kept.")
@options.json_option
def setup(yes: bool, dry_run: bool, undo: bool, as_json: bool) -> None:
    """It adds hooks and an MCP server to each client that it finds, and leaves the rest of their
    files as they are. It is safe to repeat. If a client's file cannot be parsed, that client is
    left alone, the others are set up, and the exit status is 1.
    """
    machine = Machine.current()
    plan = plan_undo(machine) if undo else plan_setup(machine)
    changes = [{"client": one.client, "path": str(one.path), "diff": one.diff} for one in plan.changes]
    outcome = Outcome(plan.clients, changes, list(plan.refusals))
    if not (plan.clients or plan.refusals):
        _without_clients(with_demo=not (undo or dry_run or as_json))
    else:
        if not as_json:
            _draw_plan(plan, with_diffs=dry_run)
        if dry_run:
            notice("\nThis was a dry run. Nothing was changed.")
        elif yes or _agreed(plan):
            outcome.refusals += apply(plan)
            outcome.applied = True
            (_finish_undo if undo else _finish_setup)(plan, outcome, as_json)
    if as_json:
        print_json(outcome)
    for refusal in outcome.refusals:
        complain(refusal.message)
    if outcome.refusals:
        click.get_current_context().exit(1)


def _without_clients(*, with_demo: bool) -> None:
    titles = ", ".join(client.title for client in CLIENTS.values())
    notice(f"No coding client was found, so nothing was changed. Looked for: {titles}.")
    if with_demo:
        from backstory.cli.demo import present

        notice("Run `backstory setup` again once you have one. Meanwhile, here is the demo.\n")
        present()


def _draw_plan(plan: Plan, *, with_diffs: bool) -> None:
    say((f"Found {count(len(plan.clients) + len(plan.refusals), 'coding client')}", "bold"))
    rows = []
    for name in plan.clients:
        changes = [change for change in plan.changes if change.client == name]
        lines = [styled((f"{_verb(change):<7}", QUIET), short_path(change.path)) for change in changes]
        as_it_is = styled(("nothing to take out" if plan.undoes else "already connected", QUIET))
        rows.append((CLIENTS[name].title, styled("\n").join(lines or [as_it_is])))
    rows += [
        (CLIENTS[one.client].title, styled(("left alone: see the error below", "red")))
        for one in plan.refusals
    ]
    table([Column(style=PROJECT, no_wrap=True), Column(overflow="fold")], rows, indent=2)
    _mention_plugins(plan)
    if with_diffs:
        _draw_diffs(plan.changes)
    elif plan.changes and not plan.undoes:
        say()
        say("These files gain Backstory's hooks and MCP server. The rest of each stays as it is.")
        say(
            advice(
                "`backstory setup --dry-run` shows every line, and `backstory setup --undo` takes them out.",
                QUIET,
            )
        )


def _mention_plugins(plan: Plan) -> None:
    for client in (CLIENTS[name] for name in plan.clients):
        if client.has_our_plugin(plan.machine):
            then = (
                "It stays, and keeps the memory working there until you uninstall it."
                if plan.undoes
                else "It gives way to setup's entries, so nothing is doubled."
            )
            say()
            say(f"{client.title} has the Backstory plugin. {then}")


def _verb(change: Change) -> str:
    return "create" if change.before is None else "remove" if change.after is None else "edit"


def _draw_diffs(changes: Sequence[Change]) -> None:
    for change in changes:
        heading(short_path(change.path))
        for line in change.diff.splitlines()[2:]:
            if not line.startswith("@@"):
                say((line, "green" if line.startswith("+") else "red"), indent=2)


def _agreed(plan: Plan) -> bool:
    if plan.undoes and not plan.changes:
        return True
    if not can_ask():
        notice("\nNothing was changed, because there is no terminal to ask on. Add --yes to go ahead.")
        return False
    history = f"take their history into {short_path(data_folder())}"
    question = "Take Backstory out?" if plan.undoes else f"Connect them, and {history}?"
    if click.confirm(f"\n{question}", default=True, err=True):
        return True
    notice("Nothing was changed.")
    return False


def _done(plan: Plan, outcome: Outcome) -> list[str]:
    refused = {refusal.client for refusal in outcome.refusals}
    return [name for name in plan.clients if name not in refused]


def _finish_undo(plan: Plan, outcome: Outcome, as_json: bool) -> None:
    stop_resident()
    if not as_json:
        say()
        plugin_stays = any(CLIENTS[name].has_our_plugin(plan.machine) for name in plan.clients)
        whose = "Setup's entries are" if plugin_stays else "Backstory is"
        changed = {change.client for change in plan.changes}.intersection(_done(plan, outcome))
        say_done(f"{whose} out of {count(len(changed), 'client')}." if changed else "Nothing was taken out.")
        say(f"Your store is kept. To erase it too, delete {short_path(data_folder())}.", indent=2)


def _finish_setup(plan: Plan, outcome: Outcome, as_json: bool) -> None:
    done = _done(plan, outcome)
    outcome.to_do = [one for one in wiring_check.check(plan.machine) if not one.ok and one.client in done]
    if done and not as_json:
        say()
        say_done(
            f"Connected {count(len(done), 'client')}. Sessions that you start from now on get the memory.",
        )
    prepare_first_ingest()
    transport = stores.open_here(at_hand=False)
    outcome.ingested = report = take_in(transport)
    if done:
        start_resident()  # so that the first session's hook does not wait for it
    if as_json:
        return
    draw_report(report)
    for finding in outcome.to_do:
        heading(
            styled(
                ("! ", "bold yellow"), (f"{CLIENTS[finding.client].title} needs one step from you", "bold")
            )
        )
        say(advice(f"{finding.message}\n{finding.cure}"), indent=2)
    if look := first_look(transport):
        _draw_first_look(look)
    else:
        say()
        say(advice("Your clients have no history yet. `backstory demo` shows what is to come."))


def _draw_first_look(look: FirstLook) -> None:
    session = look.latest
    heading(
        styled(
            ("Where work stopped", "bold"),
            *([(" in ", "bold"), (session.project, f"bold {PROJECT}")] if session.project else []),
        )
    )
    say(dotted(one_line(session.title, 80), (session.client, QUIET), (day(session.ended), QUIET)), indent=2)
    if digest := look.digest:
        fields(
            [
                ("Last asked", one_line(digest.last_asked or digest.asked, 160)),
                ("Outcome", one_line(digest.outcome, 200)),
                ("Next", "\n".join(one_line(step, 100) for step in digest.next[:3])),
            ],
            indent=2,
        )
    heading("Try")
    tries = {
        look.query and f"backstory search {look.query}": "find it again, in any client's history",
        session.project
        and f"backstory brief --project {shlex.quote(session.project)}": "what the next session is told",
        "backstory doctor": "check each link from client to store",
    }
    for command, purpose in tries.items():
        if command:
            say((command, COMMAND), indent=2)
            say((purpose, QUIET), indent=4)
