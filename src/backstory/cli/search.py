import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click
from rich.text import Text

from backstory.cli import options, stores
from backstory.cli.staleness import draw_stale, freshen
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, notice, print_json, say, styled, warn
from backstory.cli.times import Time
from backstory.cli.wording import day
from backstory.home import data_folder
from backstory.model.errors import InputError, NotFoundError
from backstory.model.notes import NoteKind
from backstory.model.projects import Place
from backstory.model.results import Hit, Session, Status
from backstory.model.scopes import Caller
from backstory.routing.outside import OUTSIDE, Outside, search_with
from backstory.transport import Transport

_EXCERPT_LINES = 6


@click.command(context_settings=options.FREE_TEXT)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@options.project_option("Rank this project first, in place of the current folder's.")
@click.option("--only-project", is_flag=True, help="Leave other projects out.")
@click.option(
    "--limit", type=click.IntRange(min=0), default=10, metavar="N", help="How many hits. Without it: 10."
)
@options.client_option
@click.option(
    "--kind",
    type=click.Choice(
        ["turn", "note", "prompt", "reply", "plan", "command", "commit", *get_args(NoteKind)],
        case_sensitive=False,
    ),
    metavar="KIND",
    help="Only this kind: turn, prompt, reply, plan, command, commit, note, or a note's kind.",
)
@click.option("--file", metavar="PATH", help="Only sessions that touched this file, and notes that name it.")
@click.option("--since", type=Time(), help="From this time: 2024-02-01, yesterday, monday, 3d.")
@click.option("--until", type=Time(end_of_day=True), help="Up to this time. A day counts whole.")
@click.option("--as-of", type=Time(end_of_day=True), help="What was true at this time.")
@click.option("--known-at", type=Time(end_of_day=True), help="What was known at this time.")
@click.option("--now", type=Time(), is_eager=True, help='Ask as if at this time, for words like "yesterday".')
@click.option("--explain", is_flag=True, help="Show what each signal added to a hit's score.")
@click.option("--no-sources", is_flag=True, help="Do not ask the outside sources.")
@options.agent_option
@options.json_option
def search(
    words: Sequence[str],
    project: str | Place | None,
    since: datetime | None,
    until: datetime | None,
    no_sources: bool,
    caller: Caller,
    as_json: bool,
    **narrowing: Any,
) -> None:
    """Any text is a query, and needs no quotes. `-` reads it from standard input.
    To search for one of the options below, put `--` before it.

    \b
      backstory search why did we drop redis
      backstory search git push --force --since 2w
      pytest 2>&1 | tail | backstory search -
    """
    if since and until and since > until:
        raise InputError("--since is later than --until, so nothing could match. Swap them.")
    query = options.text_of(words)
    options.mention_mistyped_options(words)
    transport = stores.reach(caller, start=True)
    stores.ensure_model(transport)
    freshen(transport, project)
    hits, unheard = search_with(
        None if no_sources else Outside(Path(data_folder()), stores.seated(caller)),
        transport,
        query=query,
        project=project or options.here(),
        since=since,
        until=until,
        **narrowing,
    )
    for why in [*transport.call("unreached", list[str]), *unheard]:
        warn(why)
    if project and not narrowing["only_project"]:
        _mention_if_unknown(transport, project)
    if as_json:
        print_json(hits)
    elif hits:
        draw_hits(hits, query)
        if any(hit.kind != OUTSIDE for hit in hits):
            notice("\nRead one in its context with `backstory show ID`.")
    elif (status := transport.call("status", Status)).turns or status.notes:
        filtered = (
            since or until or any(narrowing[name] for name in ("only_project", "client", "kind", "file"))
        )
        notice(f"Nothing matches. Try {'fewer filters' if filtered else 'other words'}.")
    elif caller.is_user:
        notice(f"Nothing is recorded for {caller.agent}. An ADK user is user:APP/ID.")
    else:
        notice("Nothing is recorded yet. `backstory setup` takes in your coding clients' history.")


def _mention_if_unknown(transport: Transport, project: str | Place) -> None:
    try:
        transport.call("sessions", list[Session], project=project, limit=0)
    except NotFoundError as error:
        notice(f"{error} All projects were searched alike.")


def draw_hits(hits: Sequence[Hit], query: str, indent: int = 0) -> None:
    for number, hit in enumerate(hits):
        if number:
            say()
        source = hit.speaker if hit.kind == "turn" else (hit.kind, "bold magenta")
        about = dotted(
            (f"[{hit.store}]" if hit.store else "", "bold"),
            (hit.project or "", PROJECT),
            source,
            (hit.client or "", QUIET),
            (hit.source_id or "" if hit.kind == OUTSIDE else day(hit.time), QUIET),
        )
        say((hit.id, ID), "  ", about, indent=indent)
        say(_excerpt(hit.text, query), indent=indent + 2)
        draw_stale(hit.stale, indent + 2)
        if hit.conflicts_with:
            say((f"may conflict with {', '.join(hit.conflicts_with)}", "yellow"), indent=indent + 2)
        if hit.signals is not None:
            strongest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
            parts = ", ".join(f"{name} {value:+.2f}" for name, value in strongest if round(value, 2))
            say((f"score {hit.score:.2f}: ", "green"), (parts, QUIET), indent=indent + 2)


def _excerpt(text: str, query: str) -> Text:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    excerpt = styled(("\n" if len(lines) <= _EXCERPT_LINES else " ").join(lines))
    if words := set(re.findall(r"\w{4,}|[^\W\x00-\x7f]{2,}", query[:1000])):
        excerpt.highlight_regex(rf"(?i)(?<![a-z])(?:{'|'.join(sorted(words, reverse=True))})[a-z]*", "bold")
    return excerpt
