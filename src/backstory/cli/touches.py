from collections.abc import Sequence
from datetime import datetime
from typing import get_args

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, fields, heading, notice, print_json, say
from backstory.cli.times import Time
from backstory.cli.wording import day, one_line
from backstory.model.graph import EntityKind, Touch, Touches
from backstory.model.projects import Place
from backstory.model.scopes import Caller


@click.command()
@click.argument("name")
@options.project_option("Only this project, and shared notes.")
@click.option("--as-of", type=Time(end_of_day=True), help="What was true at this time.")
@click.option("--known-at", type=Time(end_of_day=True), help="What was known at this time.")
@click.option(
    "--limit", type=click.IntRange(min=0), default=10, metavar="N", help="How many of each. Without it: 10."
)
@options.agent_option
@options.json_option
def touches(
    name: str,
    project: str | Place | None,
    as_of: datetime | None,
    known_at: datetime | None,
    limit: int,
    caller: Caller,
    as_json: bool,
) -> None:
    """It lists themes, notes and sessions from every project, and the things that come up with it.

    \b
      backstory touches billing/retry.py
      backstory touches PAY-142
      backstory touches Redis --as-of 2024-03-01
    """
    found = stores.reach(caller).call(
        "touches", Touches, name=name, project=project, as_of=as_of, known_at=known_at, limit=limit
    )
    if as_json:
        print_json(found)
        return
    if not (found.themes or found.notes or found.sessions or found.more):
        notice(f"Nothing on record touches {found.name}. `backstory search` also looks by meaning.")
        return
    say(dotted((found.name, "bold"), (found.kind or "", QUIET)))
    for title, its in (("Themes", found.themes), ("Notes", found.notes), ("Sessions", found.sessions)):
        _list(title, its)
    if found.related:
        heading("Comes up with")
        names = {
            kind: [one.name for one in found.related if one.kind == kind] for kind in get_args(EntityKind)
        }
        fields([(kind, one_line(", ".join(its), 600)) for kind, its in names.items() if its], indent=2)
    more = "There are more: raise `--limit`, or go back with `--as-of`. " if found.more else ""
    notice(f"\n{more}Read one with `backstory show ID`.")


def _list(title: str, touching: Sequence[Touch]) -> None:
    if touching:
        heading(title)
    for one in touching:
        what = f"{one.how} it" if one.kind == "session" else one.kind
        about = dotted((day(one.last), QUIET), what, one.client, (one.project or "", PROJECT))
        say((one.turn or one.id, ID), "  ", about, indent=2)
        say(one_line(one.text), indent=4)
