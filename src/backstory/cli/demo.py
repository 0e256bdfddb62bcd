import sys

import click
from rich.panel import Panel
from rich.table import Column

from backstory.cli import options
from backstory.cli.briefs import brief_text
from backstory.cli.search import draw_hits
from backstory.cli.terminal import COMMAND, PROJECT, QUIET, advice, draw, heading, print_json, say, table
from backstory.cli.wording import day
from backstory.model.results import Brief


@click.command()
@options.json_option
def demo(as_json: bool) -> None:
    """The history is invented, and the answers are the product's own. It runs in a throwaway
    store, needs no network, and touches neither your store nor your clients.
    """
    if as_json:
        from backstory.local.demo import run_demo

        print_json(run_demo())
    else:
        present()
        say()
        say(advice("The demo's store is gone. `backstory setup` does this with your own history."))


def present() -> None:
    from backstory.local.demo import run_demo

    shown = run_demo()
    say(("1. Agents leave transcripts behind. Backstory reads them.", "bold"))
    say(("These are invented, and kept in a throwaway store.", QUIET), indent=3)
    say()
    table(
        [Column(style=QUIET), Column(style=PROJECT), Column(style=QUIET), Column()],
        [(day(one.ended), one.project or "", one.client, one.title) for one in reversed(shown.sessions)],
        indent=3,
    )
    heading("2. The next session, in any client, starts knowing where work stands.")
    _typed(f"backstory brief --project {shown.project}")
    _told(shown.brief)
    heading("3. You and your agents can search it, also in other words.")
    _typed(f"backstory search {shown.query}")
    say()
    draw_hits(shown.hits, shown.query, indent=3)
    if shown.suggestions:
        heading("4. A prompt gets what was settled before, and otherwise nothing.")
    for prompt, recalled in shown.suggestions.items():
        _typed(f'backstory suggest "{prompt}"')
        _told(recalled)


def _typed(command: str) -> None:
    say()
    say(("$ ", QUIET), (command, COMMAND), indent=3)


def _told(brief: Brief) -> None:
    if not brief.text:
        say(("(silence: no tokens spent)", QUIET), indent=3)
    elif sys.stdout.isatty():
        cost = f"{brief.tokens} tokens"
        draw(
            Panel(brief_text(brief.text), border_style=QUIET, subtitle=cost, subtitle_align="right"), indent=3
        )
    else:
        say(brief.text, indent=3)
