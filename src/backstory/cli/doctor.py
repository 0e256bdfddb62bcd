from collections import Counter
from itertools import groupby
from pathlib import Path

import click
from rich.table import Column

from backstory.cli import options
from backstory.cli.terminal import QUIET, Piece, advice, print_json, say, styled, table
from backstory.home import data_folder
from backstory.model.checks import Check
from backstory.model.wording import count

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "bold yellow"), "broken": ("✗", "bold red")}


@click.command()
@click.option("--reindex", is_flag=True, help="First make the search index anew, from history and notes.")
@options.json_option
def doctor(reindex: bool, as_json: bool) -> None:
    """It writes to the store, runs each client's hook and starts its MCP server. The probes leave
    nothing in your history. The exit status is 1 if something is broken; a warning leaves it 0.
    """
    from backstory.clients.base import Machine
    from backstory.clients.registry import CLIENTS
    from backstory.local.doctor import examine
    from backstory.local.store_check import reindex_all

    if reindex:
        reindex_all(Path(data_folder()))
    checks: list[Check] = []
    for part, its in groupby(examine(Machine.current()), key=lambda check: check.part):
        if not as_json:
            say((CLIENTS[part].title if part in CLIENTS else "Backstory", "bold"))
        for check in its:
            checks.append(check)
            if not as_json:
                columns = [Column(no_wrap=True), Column(width=9, no_wrap=True), Column(overflow="fold")]
                table(columns, [(_MARKS[check.state], check.subject, _explained(check))], indent=2)
        if not as_json:
            say()
    states = Counter(check.state for check in checks)
    if as_json:
        print_json({"ok": not states["broken"], "checks": checks})
    else:
        warnings = f", with {count(states['warning'], 'warning')}" if states["warning"] else ""
        if states["broken"]:
            say((f"{states['broken']} of {len(checks)} checks failed{warnings}.", "bold red"))
        else:
            say((f"Nothing is broken: {count(len(checks), 'check')}{warnings}.", "bold green"))
    click.get_current_context().exit(1 if states["broken"] else 0)


def _explained(check: Check) -> Piece:
    if check.state == "ok":
        return (check.message.replace(f"{Path.home()}/", "~/"), QUIET)
    return styled(check.message, "\n", ("→ ", "bold"), advice(check.cure))
