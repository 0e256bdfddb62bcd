"""The models that the settings name, fetched and loaded on first use."""

import logging
import threading

from backstory.model.errors import ModelError
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.model_files import fetch_model, find_model
from backstory.recall.transformers import EndpointEncoder, OnnxEncoder, Reranker
from backstory.settings import ModelUse, Settings

log = logging.getLogger("backstory")


class Models:
    def __init__(self, settings: Settings, use: ModelUse) -> None:
        self.settings, self.words_only, self._may_fetch = settings, use == "none", use == "fetch"
        self._fine: FineMeaning | None = None
        self._reranker: Reranker | None = None
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def fetch(self) -> None:
        """Try once, and say so if it fails."""
        if self._may_fetch:
            self._may_fetch = False
            try:
                for model in self.settings.local_models:
                    fetch_model(model.model, model.file)
            except ModelError as error:
                self.do_without(error)

    def ready(self) -> bool:
        return all(find_model(model.model, model.file) for model in self.settings.local_models)

    def do_without(self, error: ModelError) -> None:
        if str(error) not in self._said:
            self._said.add(str(error))
            log.warning("%s Until then, search goes by words and their coarse meaning.", error)

    def fine(self) -> FineMeaning | None:
        chosen = self.settings.embedding
        with self._lock:
            if self._fine is None and not self.words_only:
                self.fetch()
                if chosen.url:
                    self._fine = FineMeaning(EndpointEncoder(chosen), chosen)
                elif files := find_model(chosen.model, chosen.file):
                    self._fine = FineMeaning(OnnxEncoder(files, chosen), chosen)
            return self._fine

    def reranker(self) -> Reranker | None:
        chosen = self.settings.reranker
        with self._lock:
            if chosen and self._reranker is None and not self.words_only:
                self.fetch()
                if files := find_model(chosen.model, chosen.file):
                    self._reranker = Reranker(files)
            return self._reranker
