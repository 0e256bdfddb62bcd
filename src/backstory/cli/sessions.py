import sys
from collections.abc import Sequence

import click
from rich.cells import cell_len
from rich.table import Column

from backstory.cli import options, stores
from backstory.cli.terminal import (
    ID,
    PROJECT,
    QUIET,
    Piece,
    console_on,
    dotted,
    notice,
    print_json,
    say,
    table,
)
from backstory.cli.wording import day, one_line
from backstory.model.projects import Place
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.model.wording import count

_TABLE_WIDTH = 110


@click.command()
@options.project_option("Only this project's.")
@options.client_option
@options.page_option
@options.agent_option
@options.json_option
def sessions(
    project: str | Place | None, client: str | None, limit: int | None, caller: Caller, as_json: bool
) -> None:
    """Sessions of every project are listed, unless you name one. `backstory show` takes the id."""
    found = stores.reach(caller).call("sessions", list[Session], project=project, client=client, limit=limit)
    page = found[: options.first_page(limit, as_json)]
    if as_json:
        print_json(page)
    elif page:
        _draw(page)
        if len(found) > len(page):
            notice(f"\n{len(found) - len(page):,} more. Add --limit {len(found)} for all, or --project.")
    elif project or client:
        notice("No session matches. `backstory status` counts the sessions of each client.")
    elif limit != 0:
        notice("No sessions yet. `backstory setup` takes in your coding clients' history.")


def _draw(page: Sequence[Session]) -> None:
    width = console_on(sys.stdout).width
    if width >= _TABLE_WIDTH:
        _draw_table(page, width)
        return
    for session in page:
        about = ((session.client, QUIET), (day(session.ended), QUIET), (count(session.turns, "turn"), QUIET))
        say((session.key, ID), "  ", dotted((one_line(session.project or ""), PROJECT), *about))
        say(title_of(session, max(width - 2, 10)), indent=2)


def _draw_table(page: Sequence[Session], width: int) -> None:
    longest_project = width // 6
    cells = {
        "ID": [session.key for session in page],
        "ENDED": [day(session.ended) for session in page],
        "PROJECT": [one_line(session.project or "", longest_project) for session in page],
        "CLIENT": [one_line(session.client, 20) for session in page],
        "TURNS": [f"{session.turns:,}" for session in page],
    }
    styles = {"ID": ID, "PROJECT": PROJECT}
    columns = [
        Column(
            name, style=styles.get(name, QUIET), no_wrap=True, justify="right" if name == "TURNS" else "left"
        )
        for name in cells
    ]
    room = width - sum(max(map(cell_len, [name, *column])) + 2 for name, column in cells.items())
    title = Column("TITLE", no_wrap=True, max_width=max(room, 5))
    table([*columns, title], zip(*cells.values(), map(title_of, page), strict=True))


def title_of(session: Session, longest: int = 200) -> Piece:
    return one_line(session.title, longest) or ("(untitled)", QUIET)
