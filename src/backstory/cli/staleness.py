"""What the commands share that check their answers against the code."""

from collections.abc import Sequence
from pathlib import Path

from backstory.cli import stores
from backstory.cli.terminal import say
from backstory.home import data_folder
from backstory.model.projects import Place
from backstory.routing.workplace import Workplace
from backstory.transport import Transport


def workplace() -> Workplace:
    return Workplace(Path(data_folder()), stores.seated().folder)


def freshen(transport: Transport, project: str | Place | None = None) -> None:
    workplace().freshen(transport, project)


def draw_stale(marks: Sequence[str], indent: int) -> None:
    if marks:
        say((f"stale: {'; '.join(marks)}", "yellow"), indent=indent)
