"""The command line. Commands translate and draw; the work is done in `local` and `operations`."""

import io
import os
import sys
from collections.abc import Sequence

from backstory.cli.group import backstory


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if not (sys.argv[1:] if arguments is None else arguments) and _has_a_screen():
        from backstory.cli.launching import open_app  # Textual is loaded only here

        sys.exit(open_app())
    # On Windows click would expand a query such as *.py or %PATH% as if it named files.
    backstory.main(arguments, prog_name="backstory", windows_expand_args=False)


def _has_a_screen() -> bool:
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    return on_terminal and os.environ.get("TERM") != "dumb" and "_BACKSTORY_COMPLETE" not in os.environ
