"""MemPalace through its library: the batched upsert of its miners, and the search behind its MCP tool."""

from datetime import UTC, datetime
from urllib.parse import quote, unquote

from mempalace.config import DEFAULT_CHUNK_SIZE
from mempalace.miner import DRAWER_UPSERT_BATCH_SIZE
from mempalace.palace import get_collection
from mempalace.searcher import search_memories

from bench.systems.serve import Adapter, Found, Turn, spoken

MAX_DISTANCE = 1.5  # as its MCP tool searches


class System(Adapter):
    package = "mempalace"

    def open(self, folder: str) -> None:
        self.folder = folder
        self.drawers = get_collection(folder)

    def add(self, turns: list[Turn]) -> None:
        filed = {"wing": "bench", "room": "general", "filed_at": datetime.now(UTC).isoformat()}
        drawers = []
        for turn in turns:
            text, source = spoken(turn), f"{quote(turn['session'], safe='')},{quote(turn['id'], safe='')}"
            # Long text is cut as `mempalace_add_drawer` cuts it, or the model would see only its start.
            for number, at in enumerate(range(0, len(text), DEFAULT_CHUNK_SIZE)):
                metadata = filed | {"source_file": source, "chunk_index": number}
                drawers.append((f"{source},{number}", text[at : at + DEFAULT_CHUNK_SIZE], metadata))
        for at in range(0, len(drawers), DRAWER_UPSERT_BATCH_SIZE):
            ids, texts, metadatas = map(list, zip(*drawers[at : at + DRAWER_UPSERT_BATCH_SIZE], strict=True))
            self.drawers.upsert(ids=ids, documents=texts, metadatas=metadatas)

    def search(self, text: str, now: str | None, limit: int) -> list[Found]:
        reply = search_memories(text, self.folder, n_results=limit, max_distance=MAX_DISTANCE)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        found = []
        for hit in reply["results"]:
            session, id = map(unquote, hit["source_path"].split(","))
            found.append(Found(id=id, session=session, text=hit["text"]))
        return found

    def close(self) -> None:
        del self.drawers
