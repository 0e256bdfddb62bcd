"""Fine meaning, from a transformer. It is a hundred times dearer, so only the best candidates get it."""

import logging
import os
import threading
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer, Truncation

from backstory.model.errors import ModelError
from backstory.recall.model_files import ModelFiles, fetch_model, find_model
from backstory.recall.vectors import Matrix, unit
from backstory.settings import Embedding, ModelUse

log = logging.getLogger("backstory")

MAX_TOKENS = 256


class OnnxEncoder:
    def __init__(self, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(files.network, options, ["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Matrix:
        return unit(np.stack([self._embed(text) for text in texts]))

    def _embed(self, text: str) -> Matrix:
        ids = np.array([self._tokenizer.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Matrix = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(
            axis=0
        )
        return mean


class Models:
    """Loads the models on first use."""

    def __init__(self, embedding: Embedding, use: ModelUse) -> None:
        self._embedding, self._may_fetch, self.words_only = embedding, use == "fetch", use == "none"
        self._encoder: OnnxEncoder | None = None
        self._lock = threading.Lock()

    def fetch(self) -> None:
        """Try once, and say so if it fails."""
        if self._may_fetch:
            self._may_fetch = False
            try:
                fetch_model(self._embedding.model, self._embedding.file)
            except ModelError as error:
                log.warning("%s Until then, search goes by words and their coarse meaning.", error)

    def ready(self) -> bool:
        return bool(self._encoder or find_model(self._embedding.model, self._embedding.file))

    def encoder(self) -> OnnxEncoder | None:
        if self.words_only:
            return None
        with self._lock:
            self.fetch()
            if self._encoder is None and (files := find_model(self._embedding.model, self._embedding.file)):
                self._encoder = OnnxEncoder(files)
            return self._encoder
