from collections.abc import Callable

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, QUIET, print_json, say, say_done
from backstory.cli.wording import one_line
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.work import WrapUp


def _part(name: str, help: str) -> Callable[[options.Command], options.Command]:
    return click.option(name, multiple=True, metavar="TEXT", help=help)


@click.command()
@_part("--done", "What was finished. The next brief says so.")
@_part("--learned", "Saved as a lesson.")
@_part("--avoid", "What not to do again. Saved as a lesson.")
@_part("--decided", "Saved as a decision.")
@_part("--next", "Saved as an open task.")
@click.option("--session", metavar="ID", help="The session that it sums up. `backstory sessions` lists them.")
@options.project_option("The project, in place of the session's or the current repository's.")
@options.agent_option
@options.json_option
def wrap_up(
    session: str | None, project: str | Place | None, caller: Caller, as_json: bool, **parts: tuple[str, ...]
) -> None:
    """Give each option as often as you need it. Either all is saved or nothing, and a repeat adds nothing.

    \b
      backstory wrap-up --done "Refunds work" --avoid "Mocking the clock" --next "Add partial refunds"
    """
    project = project or (None if session else options.repository_here())
    saved = stores.reach(caller).call("wrap_up", WrapUp, session=session, project=project, **parts)
    if as_json:
        print_json(saved)
        return
    say_done("Wrapped up", (f" {saved.session}" if saved.session else "", ID), ".")
    for note in saved.notes:
        say((note.id, ID), (f"  {note.kind}  ", QUIET), one_line(note.text, 100), indent=2)
