"""The table of commands. A command's module is imported only when it runs."""

import importlib
import inspect
import keyword
from typing import Any

import click
from click.shell_completion import CompletionItem

from backstory.model.errors import BackstoryError
from backstory.version import __version__

# Heading → name → the module that defines a function of that name, and the first line of its help.
SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "setup": ("setup", "Connect your coding clients and take in their history."),
        "demo": ("demo", "See Backstory at work on an invented history."),
        "ingest": ("capture", "Take in new transcripts."),
    },
    "See and resume": {
        "ui": ("ui", "Open the web app."),
        "resume": ("launching", "Continue a session, in its own client or another."),
        "launch": ("launching", "Start a client with the model, role and context that you choose."),
        "run": ("run", "Run a scheduled agent with its brief, and record how it went."),
    },
    "Look up": {
        "search": ("search", "Search history and notes, by words and by meaning."),
        "show": ("show", "Show a note, a turn or a session in full."),
        "why": ("why", "Show the sessions, commits and decisions behind a file."),
        "sessions": ("sessions", "List sessions, the latest first."),
        "notes": ("notes", "List notes, the newest first."),
    },
    "Keep and erase": {
        "remember": ("notes", "Save a note for every later session."),
        "edit": ("versions", "Change a note, keeping its earlier versions."),
        "history": ("versions", "List a note's versions."),
        "diff": ("versions", "Show what changed between two versions of a note."),
        "archive": ("versions", "Retire a note that no longer holds."),
        "restore": ("versions", "Bring back a retired note, an earlier version or a backup."),
        "tasks": ("tasks", "List, add, claim and finish tasks."),
        "outcome": ("outcomes", "Report that a note worked or failed."),
        "wrap-up": ("wrap_up", "Save what a session did, learned and left to do."),
        "review": ("review", "Approve or reject what waits, and see possible conflicts."),
        "forget": ("forget", "Erase a note, a turn, a session, a project or everything."),
        "pause": ("capture", "Stop capturing until you unpause."),
        "unpause": ("capture", "Capture again."),
    },
    "Learn": {
        "dream": ("dream", "Turn history into lessons and themes, and tidy the notes."),
        "themes": ("themes", "List, rename, split and merge the pieces of work."),
        "touches": ("touches", "Show what touches a file, symbol, service, library or ticket."),
        "map": ("code_map", "Show the part of a codebase that bears on a task."),
        "skills": ("skills", "See and write the skills and context changes that dreams propose."),
    },
    "Organise and carry": {
        "init": ("spec", "Write a commented backstory.toml for this repository."),
        "projects": ("projects", "List, rename and merge projects."),
        "stores": ("store_list", "Show the stores, and which folders go to each."),
        "sources": ("sources", "Attach, list and remove other MCP servers' search tools."),
        "vault": ("vault", "Keep a folder of markdown files in step with the notes."),
        "import": ("transfer", "Take in an export, or the notes that you have elsewhere."),
        "export": ("transfer", "Write everything to one file."),
    },
    "Team": {
        "serve": ("serve", "Serve this memory over HTTP and MCP, to those who have a key."),
        "keys": ("keys", "Create, list and revoke the server's keys."),
        "audit": ("audit", "Show who changed what on the server."),
        "connect": ("connecting", "Use a server's store from this machine."),
        "disconnect": ("connecting", "Stop using a server's store."),
        "share": ("connecting", "Send one note or session to a server's store."),
        "copy": ("copying", "Copy a store into PostgreSQL, or back."),
    },
    "What agents are told": {
        "brief": ("briefs", "Print what a new session here would be told."),
        "suggest": ("briefs", "Print what would be recalled for a prompt."),
        "last": ("briefs", "Show what was just injected, and why."),
        "mute": ("briefs", "Keep one item out of what agents are told unasked."),
    },
    "Upkeep": {
        "status": ("status", "Show what is stored and what is running."),
        "doctor": ("doctor", "Try each link from client to store, and name the cure."),
        "backup": ("backups", "Copy the store to one file, for `backstory restore`."),
        "eval": ("eval", "Measure recall on a labelled set, or check it on your own store."),
        "stop": ("status", "Stop the resident, the background process."),
        "completion": ("completion", "Print a completion script for bash, zsh or fish."),
    },
    "Run by clients": {
        "hook": ("clients", "Answer a client's hook."),
        "mcp": ("clients", "Serve the memory tools over MCP on stdio."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            module, summary = COMMANDS[cmd_name]
            function = cmd_name.replace("-", "_") + "_" * keyword.iskeyword(cmd_name)
            command = getattr(importlib.import_module(f"backstory.cli.{module}"), function)
            command.help = f"{summary}\n\n{inspect.cleandoc(command.help or '')}".strip()
            self.add_command(command)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0].lower(), COMMANDS, n=1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (BackstoryError, OSError) as error:
            from backstory.cli.terminal import complain

            complain(str(error))
            ctx.exit(1)


@click.group(
    cls=Commands,
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
    epilog="New here? Run `backstory setup`. Every command takes --help.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="backstory %(version)s")
@click.pass_context
def backstory(ctx: click.Context) -> None:
    """One memory for all your coding agents."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
