from collections.abc import Sequence

import click

from backstory.cli import options, stores
from backstory.cli.staleness import workplace
from backstory.cli.terminal import PROJECT, QUIET, dotted, notice, print_json, say
from backstory.cli.wording import day
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.wording import count


@click.command(context_settings=options.FREE_TEXT)
@click.argument("words", metavar="[TASK]", nargs=-1)
@click.option("--path", metavar="PATH", help="Only this folder or file, from the repository's top.")
@click.option("--tokens", type=int, default=1000, metavar="N", help="The budget. Without it: 1000.")
@options.project_option("This project's map, in place of the current repository's.")
@options.agent_option
@options.json_option
def map(
    words: Sequence[str],
    path: str | None,
    tokens: int,
    project: str | Place | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """With a task, the files that bear on it. Without one, the main parts.

    \b
      backstory map
      backstory map retry failed uploads --path src
    """
    task, transport = options.text_of(words), stores.reach(caller)
    options.mention_mistyped_options(words)
    found = workplace().code_map(transport, project, task=task, path=path, tokens=tokens)
    if as_json:
        print_json(found)
        return
    for part in found.parts:
        size = count(part.files, "file") if part.path.endswith("/") else ""
        about = dotted((size, QUIET), (day(part.changed) if part.changed else "", QUIET))
        say((part.path, PROJECT), "  ", about)
        partners = f"changes with {', '.join(part.changes_with)}" if part.changes_with else ""
        for text, style in ((part.purpose, ""), (", ".join(part.symbols), "green"), (partners, QUIET)):
            if text:
                say((text, style), indent=2)
    if found.left_out:
        notice(f"\n{found.left_out:,} more. Raise --tokens, or narrow it with --path.")
    elif not found.parts:
        notice("No file matches. Try other words." if task else "The repository has no files.")
    if not found.complete:
        notice("Some files are yet to be read. Run this again to go on.")
