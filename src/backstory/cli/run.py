import click

from backstory.cli import options, stores
from backstory.cli.terminal import complain, warn
from backstory.model.projects import Place
from backstory.model.scopes import Caller


# Whatever follows the program's name is the program's own.
@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND", nargs=-1, required=True)
@click.option("--name", help="The job, whose earlier runs are in the brief. Without it: the command line.")
@click.option("--stdin", "on_stdin", is_flag=True, help="Give the brief on standard input as well.")
@options.project_option("The project, in place of the current folder's.")
@click.option(
    "--tokens",
    type=click.IntRange(100, 100_000),
    metavar="N",
    help="The brief's budget, in place of the setting brief_tokens.",
)
@click.option("--url", metavar="URL", help="Use this server, with the key in BACKSTORY_KEY.")
@options.agent_option
def run(
    command: tuple[str, ...],
    name: str | None,
    on_stdin: bool,
    project: str | Place | None,
    tokens: int | None,
    url: str | None,
    caller: Caller,
) -> None:
    """The brief is in the file that BACKSTORY_BRIEF_FILE names. An argument {brief} becomes its text, and
    {brief_file} that file's path. Output, signals and the exit status pass through. If the memory cannot
    be reached, the command still runs.

    \b
      backstory run --name backups -- ./check-backups.sh
      backstory run --stdin --agent triage -- claude -p "Sort the new issues"
    """
    from backstory.local.jobs.running import Job, run_job

    if url and "://" not in url:
        raise click.UsageError("Write --url like https://memory.example.com.")
    if name and len(name := name.strip()) > 300:
        raise click.UsageError("A job's name is at most 300 characters.")
    job = Job(command, stores.seated(caller), project or options.here(), name, url, tokens, on_stdin)
    ending = run_job(job, warn)
    if ending.unstarted:
        complain(f"{command[0]} cannot be started: {ending.unstarted}. No shell is used; for one, run sh -c.")
    click.get_current_context().exit(ending.status)
