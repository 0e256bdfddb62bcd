"""Backstory in process, with its default settings."""

from backstory import Memory
from backstory.local.evaluation.runs import PROJECT
from bench.systems.serve import Adapter, Found, Turn


class System(Adapter):
    package = "backstory"

    def open(self, folder: str) -> None:
        self.memory = Memory.open(folder)

    def add(self, turns: list[Turn]) -> None:
        self.memory.record(turns, project=PROJECT)

    def search(self, text: str, now: str | None, limit: int) -> list[Found]:
        hits = self.memory.search(text, now=now, limit=limit)
        return [Found(id=hit.source_id or hit.id, session=hit.session or "", text=hit.text) for hit in hits]

    def close(self) -> None:
        self.memory.close()
