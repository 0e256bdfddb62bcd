"""mem0 with no language model: hybrid search over a local Qdrant, and MiniLM through fastembed."""

from pathlib import Path

from mem0 import Memory
from mem0.utils.spacy_models import get_nlp_full, get_nlp_lemma

from bench.systems.serve import Adapter, Found, Turn, spoken

USER = "bench"


class System(Adapter):
    package = "mem0ai"

    def open(self, folder: str) -> None:
        embedder = {"model": "sentence-transformers/all-MiniLM-L6-v2", "embedding_dims": 384}
        vectors = {"path": str(Path(folder, "qdrant")), "embedding_model_dims": 384, "on_disk": True}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "fastembed", "config": embedder},
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
                "vector_store": {"provider": "qdrant", "config": vectors},
                "history_db_path": str(Path(folder, "history.db")),
            }
        )
        # Without any of these mem0 only logs a warning and searches worse.
        if None in (get_nlp_full(), get_nlp_lemma(), self.memory.vector_store._get_bm25_encoder()):
            raise RuntimeError("mem0 could not load its word models, so its search would not be hybrid.")

    def add(self, turns: list[Turn]) -> None:
        # Given a list with infer=False, mem0 runs this same loop, with one metadata for all.
        for turn in turns:
            metadata = {"turn": turn["id"], "session": turn["session"]}
            self.memory.add(spoken(turn), user_id=USER, infer=False, metadata=metadata)

    def search(self, text: str, now: str | None, limit: int) -> list[Found]:
        hits = self.memory.search(text, filters={"user_id": USER}, top_k=limit)["results"]
        return [
            Found(id=hit["metadata"]["turn"], session=hit["metadata"]["session"], text=hit["memory"])
            for hit in hits
        ]

    def close(self) -> None:
        self.memory.vector_store.client.close()
        self.memory.close()
        del self.memory
