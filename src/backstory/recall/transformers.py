"""Run a transformer: an embedding model or a reranker in ONNX, or an embedding endpoint."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer, Truncation

from backstory.model.errors import ModelError
from backstory.recall.model_files import ModelFiles
from backstory.recall.vectors import Matrix, unit
from backstory.settings import Embedding

MAX_TOKENS = 256
ENDPOINT_SECONDS = 8


class Encoder(Protocol):
    name: str
    """Vectors are stored under it, so it differs wherever they could."""

    def embed(self, texts: Sequence[str]) -> Matrix: ...


class _Network:
    def __init__(self, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # it would keep the memory of the longest text for ever
        try:
            self._session = onnxruntime.InferenceSession(files.network, options, ["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(files.tokenizer)
            tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"The model at {files.network} cannot be loaded: {error}. Delete it.") from error
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]

    def run(self, text: str | tuple[str, str]) -> Matrix:
        # One text at a time: a quantised model's result depends on the rest of its batch.
        encoding = self._tokenizer.encode(text)
        given = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        feed = {name: np.array([given[name]], np.int64) for name in self._inputs}
        output: Matrix = self._session.run(None, feed)[0][0]
        return output


def _loaded(files: ModelFiles) -> tuple[_Network, str]:
    """Return a network and its fingerprint. All that a process opens share one copy."""
    stamps = (path.stat() for path in (files.network, files.tokenizer))
    return _load(files, tuple((stamp.st_size, stamp.st_mtime_ns) for stamp in stamps))


@lru_cache(maxsize=2)
def _load(files: ModelFiles, _stamps: object) -> tuple[_Network, str]:
    return _Network(files), files.fingerprint()


class OnnxEncoder:
    def __init__(self, files: ModelFiles, settings: Embedding) -> None:
        (self._network, fingerprint), self._pooling = _loaded(files), settings.pooling
        self.name = f"{fingerprint}:{settings.pooling}:{settings.passage_prefix}"

    def embed(self, texts: Sequence[str]) -> Matrix:
        return unit(np.stack([self._pooled(self._network.run(text)) for text in texts]))

    def _pooled(self, output: Matrix) -> Matrix:
        if output.ndim == 1:
            return output
        pooled: Matrix = output[0] if self._pooling == "first" else output.mean(axis=0)
        return pooled


class EndpointEncoder:
    """Any server that speaks OpenAI's `/embeddings`, such as Ollama or llama.cpp."""

    def __init__(self, settings: Embedding) -> None:
        self._url, self._settings = f"{(settings.url or '').rstrip('/')}/embeddings", settings
        self.name = f"{settings.url}:{settings.model}:{settings.passage_prefix}"

    def embed(self, texts: Sequence[str]) -> Matrix:
        import httpx2

        key = os.environ.get(self._settings.key_variable or "")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        body = {"model": self._settings.model, "input": list(texts)}
        try:
            reply = httpx2.post(self._url, json=body, headers=headers, timeout=ENDPOINT_SECONDS)
            by_place = {row["index"]: row["embedding"] for row in reply.raise_for_status().json()["data"]}
            return unit(np.array([by_place[place] for place in range(len(texts))], np.float32))
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
            cause = (
                error.response.status_code
                if isinstance(error, httpx2.HTTPStatusError)
                else type(error).__name__
            )
            raise ModelError(f"{self._url} gave no embeddings ({cause}). Check `embedding.url`.") from error


class Reranker:
    """A cross-encoder, which reads the query and a passage together."""

    def __init__(self, files: ModelFiles) -> None:
        self._network, _ = _loaded(files)

    def judge(self, query: str, texts: Sequence[str]) -> Matrix:
        """Return the odds that each text answers, as logits."""
        logits = [self._network.run((query, text)) for text in texts]
        if any(logit.size > 2 for logit in logits):
            raise ModelError("`reranker.model` gives vectors, not a score. Name a cross-encoder.")
        return np.array([logit.ravel()[-1] for logit in logits], np.float32)
