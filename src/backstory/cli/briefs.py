"""What agents are told without asking."""

import sys
from collections.abc import Sequence

import click
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from backstory.cli import options, stores
from backstory.cli.terminal import (
    ID,
    PROJECT,
    QUIET,
    advice,
    dotted,
    draw,
    heading,
    notice,
    print_json,
    say,
    say_done,
    styled,
    table,
)
from backstory.cli.wording import moment
from backstory.model.framing import CLOSING, OPENING
from backstory.model.projects import Place
from backstory.model.results import Brief, Injection
from backstory.model.scopes import Caller
from backstory.model.wording import count

_MOMENTS = {
    "start": "at the start of a session",
    "prompt": "with a prompt",
    "command": "after a failed command",
    "subagent": "to a subagent",
}
_in_project = options.project_option("The project, in place of the current folder's.")
_explain = click.option("--explain", is_flag=True, help="Also say why each item is there.")


@click.command()
@_in_project
@click.option("--client", metavar="CLIENT", help="As this client would get it, such as claude-code.")
@click.option(
    "--tokens",
    type=click.IntRange(100, 100_000),
    metavar="N",
    help="The budget, in place of the setting brief_tokens.",
)
@click.option("--task", default="", metavar="TEXT", help="The work at hand, whose theme is told in full.")
@_explain
@options.agent_option
@options.json_option
def brief(
    project: str | Place | None,
    client: str | None,
    tokens: int | None,
    task: str,
    explain: bool,
    caller: Caller,
    as_json: bool,
) -> None:
    """The brief holds rules, where work stopped, open tasks and current decisions."""
    made = stores.reach(caller).call(
        "brief", Brief, project=project or options.here(), client=client, tokens=tokens, task=task
    )
    if as_json:
        print_json(made)
    elif made.text:
        draw_brief(made, explain=explain)
    else:
        notice(
            "There is nothing to tell a session here yet. `backstory sessions` shows which projects "
            "have history, and `backstory brief --project NAME` gives the brief of one."
        )


@click.command(context_settings=options.FREE_TEXT)
@click.argument("words", metavar="PROMPT", nargs=-1, required=True)
@_in_project
@_explain
@options.agent_option
@options.json_option
def suggest(
    words: Sequence[str], project: str | Place | None, explain: bool, caller: Caller, as_json: bool
) -> None:
    """This is what the prompt hook would add. It prints nothing unless the prompt touches
    something that was settled before. `-` reads the prompt from standard input.
    """
    prompt = options.text_of(words)
    options.mention_mistyped_options(words)
    transport = stores.reach(caller, start=True)
    stores.ensure_model(transport)
    made = transport.call("suggest", Brief, prompt=prompt, project=project or options.here())
    if as_json:
        print_json(made)
    elif made.text:
        draw_brief(made, explain=explain)
    else:
        notice(
            "Silence: nothing matches well enough to say unasked. `backstory search` shows weaker matches."
        )


@click.command()
@click.option("--session", metavar="ID", help="Only what this session was told.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="How many, the latest first. Without it: 1.",
)
@options.agent_option
@options.json_option
def last(session: str | None, limit: int, caller: Caller, as_json: bool) -> None:
    """If an item should not have been there, `backstory mute ID` keeps it out."""
    injections = stores.reach(caller).call("last", list[Injection], session=session, limit=limit)
    if as_json:
        print_json(injections)
        return
    for number, one in enumerate(injections):
        if number:
            say()
        when = _MOMENTS.get(one.moment, one.moment)
        say(dotted((moment(one.time), "bold"), (one.client, PROJECT), when, count(one.brief.tokens, "token")))
        say(("session ", QUIET), (one.session, ID))
        say()
        draw_brief(one.brief, explain=True, indent=2)
    if not injections:
        notice("Nothing has been injected yet. Start a client's session, or run `backstory doctor`.")


@click.command()
@click.argument("id")
@click.option("--undo", is_flag=True, help="Let it be recalled again.")
@options.agent_option
@options.json_option
def mute(id: str, undo: bool, caller: Caller, as_json: bool) -> None:
    """It stays stored, and a search still finds it. To erase it, use `backstory forget`."""
    stores.reach(caller).call("mute", type(None), id=id.strip(), muted=not undo)
    if as_json:
        print_json({"id": id.strip(), "muted": not undo})
    elif undo:
        say_done((id, ID), " can be recalled again.")
    else:
        say_done("Muted ", (id, ID), advice(f". `backstory mute {id} --undo` lets it back in."))


def draw_brief(made: Brief, *, explain: bool = False, indent: int = 0) -> None:
    draw(brief_text(made.text), indent)
    if explain and made.reasons:
        heading("Why")
        table([Column(style=ID, no_wrap=True), Column(overflow="fold")], made.reasons.items(), indent=2)
    if explain and (left := [f"{what} {number:,}" for what, number in made.left_out.items() if number]):
        say((f"Left out: {', '.join(left)}", QUIET), indent=2)


def brief_text(text: str) -> RenderableType:
    """The agent's text, with its headings and ids picked out. A line that wraps keeps its indent."""
    shown = styled(text)
    shown.highlight_regex(r"(?m)^#+ .*$", "bold")
    shown.highlight_regex(r"\b[nst]-[a-z2-7]{13}\b", ID)
    shown.highlight_words([OPENING, CLOSING], QUIET)
    return Group(*map(_hanging, shown.split())) if sys.stdout.isatty() else shown


def _hanging(line: Text) -> RenderableType:
    if not line.plain.startswith(("- ", "  ")):
        return line
    grid = Table.grid(Column(width=2), Column(overflow="fold"))
    grid.add_row(line[:2], line[2:])
    return grid
