"""Anthropic's memory tool, over notes: its files are versioned, and a search finds them."""

from typing import Any

from backstory.integrations._adapter import Adapter, Location, view_of
from backstory.integrations._extras import needing
from backstory.model.errors import BackstoryError

with needing("anthropic"):
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types.beta import BetaCacheControlEphemeralParam, BetaMemoryTool20250818Command
    from anyio.to_thread import run_sync

__all__ = ["AsyncBackstoryMemoryTool", "BackstoryMemoryTool"]


class _Files(Adapter):
    def __init__(
        self,
        memory: Location = None,
        *,
        user: str | None = None,
        read_only: bool = False,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        """`memory` is an open `Memory`, a data folder or a server's URL; by default the coding clients'.

        Each `user` has a /memories of their own. With `read_only`, every command but `view` is refused.
        """
        super().__init__(memory)
        self._view = view_of(self._memory, user)
        self._read_only, self._cache_control = read_only, cache_control

    def _answer(self, given: dict[str, Any]) -> str:
        try:
            if given["command"] == "view":
                del given["command"]
                return self._view._call("view_memories", str, **given)
            if self._read_only:
                raise ToolError("The memory is read-only. Nothing was changed.")
            return self._view._call("change_memories", str, **given)
        except BackstoryError as error:
            raise ToolError(str(error)) from error


class BackstoryMemoryTool(_Files, BetaAbstractMemoryTool):
    """The memory tool for `Anthropic().beta.messages.tool_runner(tools=[...])`."""

    def _run(self, command: BetaMemoryTool20250818Command) -> str:
        return self._answer(command.to_dict(warnings=False))

    view = create = str_replace = insert = delete = rename = _run

    def clear_all_memory(self) -> str:
        """Delete every file. Their notes are archived."""
        return self._answer({"command": "clear"})


class AsyncBackstoryMemoryTool(_Files, BetaAsyncAbstractMemoryTool):
    """The memory tool for `AsyncAnthropic`. Each command runs in a worker thread."""

    async def _run(self, command: BetaMemoryTool20250818Command) -> str:
        return await run_sync(self._answer, command.to_dict(warnings=False))

    view = create = str_replace = insert = delete = rename = _run

    async def clear_all_memory(self) -> str:
        """Delete every file. Their notes are archived."""
        return await run_sync(self._answer, {"command": "clear"})
