import sys

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, dotted, harmless, heading, notice, print_json, say, say_done
from backstory.cli.wording import short_path
from backstory.model.errors import NotFoundError
from backstory.model.scopes import Caller
from backstory.model.skills import Skill


@click.group(invoke_without_command=True)
@options.agent_option
@options.json_option
def skills(caller: Caller, as_json: bool) -> None:
    """Lists the procedures that sessions repeat, and the changes that lessons suggest to this repository's
    skills and context files. No file is touched until you run `backstory skills write`.
    """
    if options.hands_on():
        return
    from backstory.local.skills import is_written, proposed_changes

    transport, folder = stores.reach(caller), options.current_folder()
    proposed = transport.call("skills", list[Skill], project=options.repository_here())
    waiting = [skill for skill in proposed if not is_written(skill, folder)]
    changes = proposed_changes(transport, folder)
    if as_json:
        print_json({"skills": waiting, "changes": changes})
        return
    for skill in waiting:
        heading(dotted((skill.id, ID), (f"new skill {skill.name}", "bold"), (skill.project or "", PROJECT)))
        say(skill.text.rstrip(), indent=2)
    for change in changes:
        heading(dotted((change.id, ID), (change.path, "bold"), f"from {', '.join(change.notes)}"))
        say(change.diff.rstrip("\r\n"), indent=2)
    if waiting or changes:
        notice("\nWrite one with `backstory skills write ID`. `backstory skills diff` prints a patch.")
    else:
        notice("Nothing is proposed here. `backstory dream --apply` looks for lessons and procedures.")


@skills.command(short_help="Print the proposed changes as a patch.")
@click.argument("id", required=False)
@options.agent_option
@options.json_option
def diff(id: str | None, caller: Caller, as_json: bool) -> None:
    """Print the proposed changes, or one of them, as a patch for `git apply` at the repository's top."""
    from backstory.local.skills import proposed_changes

    proposed = proposed_changes(stores.reach(caller), options.current_folder())
    changes = [change for change in proposed if id in (None, change.id)]
    if id and not changes:
        raise NotFoundError(f"No change {id!r} is proposed here. `backstory skills` lists them.")
    patch = "".join(change.diff for change in changes)
    if as_json:
        print_json(changes)
    else:
        # In a pipe, a patch applies only if it keeps the file's every byte.
        click.echo(harmless(patch) if sys.stdout.isatty() else patch.encode(), nl=False)


@skills.command(short_help="Write a proposed skill or change.")
@click.argument("id")
@click.option(
    "--client",
    metavar="CLIENT",
    default="claude-code",
    show_default=True,
    help="Whose skills folder takes a new skill: claude-code, codex, gemini-cli, opencode or cursor.",
)
@click.option("--personal", is_flag=True, help="Put a new skill in your home folder, not in the repository.")
@options.agent_option
@options.json_option
def write(id: str, client: str, personal: bool, caller: Caller, as_json: bool) -> None:
    """Write a proposed skill, or a change to a file that is still as it was shown."""
    from backstory.local.skills import write_change, write_skill

    transport, folder, id = stores.reach(caller), options.current_folder(), id.strip()
    if id.startswith("f-"):
        path = write_change(transport, folder, id)
    else:
        path = write_skill(transport, folder, id, "-".join(client.lower().split()), personal=personal)
    if as_json:
        print_json({"path": str(path)})
    else:
        say_done(f"Wrote {short_path(str(path))}.")
