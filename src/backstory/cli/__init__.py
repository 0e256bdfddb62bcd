"""The command line. Commands translate and draw; the work is done in `local` and `operations`."""

import io
import sys
from collections.abc import Sequence

from backstory.cli.group import backstory


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # On Windows click would expand a query such as *.py or %PATH% as if it named files.
    backstory.main(arguments, prog_name="backstory", windows_expand_args=False)
