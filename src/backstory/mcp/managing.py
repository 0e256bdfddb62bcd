"""The tools that act for the person. A server of their own keeps them off the clients' allow-lists."""

from pathlib import Path
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from pydantic_core import to_json

from backstory.home import expanded
from backstory.mcp import pages
from backstory.mcp.definitions import DESTROYS, READS, TerseServer
from backstory.memory import Memory
from backstory.model.framing import framed

INSTRUCTIONS = "Manage the user's Backstory memory. Use these tools only when the user asks for it."
DryRun = Annotated[bool, Field(description="Only count")]


def build_managing_server(memory: Memory) -> MCPServer:
    server = TerseServer("backstory-manage", INSTRUCTIONS)

    @server.offer(READS)
    def waiting(offset: Annotated[int, Field(ge=0)] = 0) -> str:
        """List the notes that wait for the user's approval, and pairs of notes that may conflict."""
        return pages.review_page(memory.notes(pending=True), memory.conflicts(), offset)

    @server.offer(DESTROYS)
    def review(
        id: str,
        verdict: Literal["approve", "reject"],
        text: Annotated[str, Field(description="The note's whole text, for the user to see")],
    ) -> str:
        """Give the user's verdict on a note that waits."""
        note = memory.show(id).note
        # The client's question shows the arguments, and an id alone would tell the person nothing.
        if note is None or note.text.split() != text.split():
            raise ToolError(f"That is not the whole text of the note {id}. Nothing was changed.")
        settled = memory.approve(id, version=note.version) if verdict == "approve" else memory.reject(id)
        return pages.saved(settled)

    @server.offer(DESTROYS)
    def forget(
        id: Annotated[str | None, Field(description="A note, turn or session")] = None,
        project: str | None = None,
        everything: bool = False,
        dry_run: DryRun = False,
    ) -> str:
        """Erase for good. Transcripts, git history and the user's own backups keep their copies."""
        erased = memory.forget(id or None, project=project or None, everything=everything, dry_run=dry_run)
        return _report("Would erase" if dry_run else "Erased", erased)

    @server.offer(DESTROYS)
    def projects(
        action: Literal["list", "rename", "merge"] = "list",
        project: str = "",
        to: Annotated[str, Field(description="The new name, or the project to merge into")] = "",
    ) -> str:
        """List, rename or merge projects. A merge cannot be undone."""
        if action == "list":
            return _report("Projects", memory.projects())
        if not (project and to):
            raise ToolError(f"To {action}, give both `project` and `to`. Nothing was changed.")
        change = memory.rename_project if action == "rename" else memory.merge_projects
        return _report("It is now", change(project, to))

    @server.offer(DESTROYS)
    def transfer(
        action: Literal["export", "import"],
        path: str,
        project: Annotated[str | None, Field(description="Whose the imported notes are")] = None,
        dry_run: DryRun = False,
    ) -> str:
        """Export everything to a file, or import an export or other tools' notes."""
        from backstory.operations.export_file import is_export

        verb = "Would import" if dry_run else "Imported"
        if action == "import" and not is_export(Path(expanded(path))):
            return _report(verb, memory.import_notes(path, project=project or None, dry_run=dry_run))
        if project or (dry_run and action == "export"):
            raise ToolError(
                "An export is whole: it takes no project, and is written at once. Nothing was done."
            )
        if action == "import":
            return _report(verb, memory.import_export(path, dry_run=dry_run))
        return _report("Exported", memory.export(path))

    @server.offer(DESTROYS)
    def sync_vault(folder: str | None = None) -> str:
        """Bring the folder of markdown notes and the store in step. Changed rules wait for review."""
        return _report("Synced", memory.sync_vault(folder, author="agent"))

    return server


def _report(verb: str, result: object) -> str:
    return framed(f"{verb}: {to_json(result).decode()[: pages.PAGE]}")
