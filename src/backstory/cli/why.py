import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, notice, print_json, say
from backstory.cli.wording import day, one_line
from backstory.model.origins import Origin
from backstory.model.projects import Place
from backstory.model.scopes import Caller

_QUOTED = 400


@click.command()
@click.argument("file")
@options.project_option("Look in this project, in place of the file's or the current folder's.")
@click.option(
    "--limit", type=click.IntRange(min=0), default=20, metavar="N", help="How many to list. Without it: 20."
)
@options.agent_option
@options.json_option
def why(file: str, project: str | Place | None, limit: int, caller: Caller, as_json: bool) -> None:
    """FILE is a path, or only a name if no other file has it. It need not exist any more.

    \b
      backstory why src/billing/retry.py
      backstory why retry.py --project shop
    """
    from backstory.local.tracing import trace

    found = trace(stores.reach(caller), file, project=project, limit=limit)
    if as_json:
        print_json(found)
        return
    if not found.origins and not found.more:
        notice(
            f"No session, commit or note is on record for {found.file}. `backstory ingest` reads new ones."
        )
        return
    say((found.file, "bold"))
    several = len({origin.project for origin in found.origins} - {None}) > 1
    for origin in found.origins:
        _draw(origin, with_project=several)
    more = "There are older ones: raise `--limit`. " if found.more else ""
    notice(f"\n{more}Read one in its context with `backstory show ID`.")


def _draw(origin: Origin, *, with_project: bool) -> None:
    about = dotted(
        (day(origin.time), QUIET),
        (origin.kind, "bold magenta"),
        origin.client or (origin.commit or "")[:10],
        origin.author if origin.commit else None,
        "superseded" if origin.status == "superseded" else None,
        (origin.project or "", PROJECT) if with_project else None,
    )
    say()
    say((origin.id, ID), "  ", about)
    if origin.kind != "session":
        say(one_line(origin.text, _QUOTED), indent=2)
    for label, quote in (*zip(("asked", "then"), origin.asked, strict=False), ("agent", origin.said)):
        if quote:
            say((f"{label}: ", QUIET), one_line(quote.text, _QUOTED), " ", (quote.id, QUIET), indent=2)
