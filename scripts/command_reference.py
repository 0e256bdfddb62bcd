"""Write docs/commands.md from the commands' own help: `python scripts/command_reference.py`."""

from pathlib import Path

import click

from backstory.cli.group import SECTIONS, backstory

PAGE = Path(__file__).parents[1] / "docs/commands.md"

INTRODUCTION = """\
# Commands

<!-- Written by `python scripts/command_reference.py`. Change the commands' help, not this page. -->

| Subject | What holds for every command |
|---|---|
| Output | Data goes to stdout; notices, warnings and progress go to stderr. `--json` prints one JSON value. |
| Terminals | Colour, wrapping and progress bars appear on a terminal only. `NO_COLOR` turns colour off. |
| Stored text | Control characters are shown as escapes, such as `\\x1b`. `--json` gives the exact text. |
| Exit status | 0 for success, also with nothing found; 1 for an error; 2 for wrong usage. |
| `--project` | A bare word is a name. A folder is written as a path: `.`, `./shop`, `~/code/shop`. |
| Times | `2024-02-01`, `2024-02-01T09:30`, `1 Feb 2024`, `yesterday`, `monday`, `3d`, `2 weeks ago`. |
| Time zone | Times are read and shown in your own, unless they name one. |
"""


def reference() -> str:
    root = click.Context(backstory, info_name="backstory", terminal_width=100, **backstory.context_settings)
    parts = [INTRODUCTION]
    for heading, names in SECTIONS.items():
        parts.append(f"## {heading}\n")
        for name in names:
            command = backstory.get_command(root, name)
            assert command
            context = click.Context(command, root, name, **command.context_settings)
            parts.append(f"### {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
