"""The models that the settings name, fetched and loaded on first use."""

import logging
import math
import threading
import time

from backstory.model.errors import ModelError
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.model_files import fetch_model, find_model
from backstory.recall.transformers import EndpointEncoder, OnnxEncoder, Reranker
from backstory.settings import ModelUse, Settings

log = logging.getLogger("backstory")

REST_SECONDS = 60


class Models:
    def __init__(self, settings: Settings, use: ModelUse) -> None:
        self.settings, self.words_only, self._may_fetch = settings, use == "none", use == "fetch"
        self._fine: FineMeaning | None = None
        self._reranker: Reranker | None = None
        self._failure = (-math.inf, "")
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

    @property
    def trouble(self) -> str | None:
        """Why searches go without a model for now. An endpoint that stalls must not stall each of them."""
        when, why = self._failure
        return why if time.monotonic() - when < REST_SECONDS else None

    def do_without(self, error: ModelError) -> None:
        why = f"{error} Until then, search goes by words and their coarse meaning."
        if why != self._failure[1]:
            log.warning(why)
        self._failure = (time.monotonic(), why)

    def fine(self) -> FineMeaning | None:
        chosen = self.settings.embedding
        with self._lock:
            if self._fine is None and self._may_load():
                if chosen.url:
                    self._fine = FineMeaning(EndpointEncoder(chosen), chosen)
                elif files := find_model(chosen.model, chosen.file):
                    self._fine = FineMeaning(OnnxEncoder(files, chosen), chosen)
            return None if chosen.url and self.trouble else self._fine

    def reranker(self) -> Reranker | None:
        chosen = self.settings.reranker
        with self._lock:
            wanted = chosen and self._reranker is None and self._may_load()
            if chosen and wanted and (files := find_model(chosen.model, chosen.file)):
                self._reranker = Reranker(files)
            return self._reranker

    def _may_load(self) -> bool:
        if self.words_only or (self.settings.embedding.url and self.trouble):
            return False
        self.fetch()
        return True
