"""Where on this machine a caller works, so that what it reads is checked against the code there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backstory.model.code import CodeMap
from backstory.model.projects import Place
from backstory.repositories.places import locate
from backstory.routing.freshening import freshen, map_now
from backstory.settings import load_settings
from backstory.transport import Transport


@dataclass(frozen=True, slots=True)
class Workplace:
    data: Path
    folder: str | None

    def place(self) -> Place | None:
        return locate(self.folder) if self.folder else None

    def freshen(self, transport: Transport, project: str | Place | None = None) -> None:
        # Read anew, so that a long-lived process maps no folder that has come to be ignored.
        freshen(transport, load_settings(self.data), self.folder, project)

    def code_map(self, transport: Transport, project: str | Place | None, **asked: Any) -> CodeMap:
        """A project that is given by its name is another than the one at hand."""
        if isinstance(project, str):
            self.freshen(transport, project)
        else:
            map_now(transport, load_settings(self.data), self.folder or ".")
        return transport.call("code_map", CodeMap, project=project or locate(self.folder or "."), **asked)
