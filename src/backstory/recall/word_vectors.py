"""Coarse meaning for everything: the mean of a text's word vectors, at thousands of texts a second."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

from backstory.recall.vectors import Matrix, unit

MODEL = "wordllama/l2_supercat_256"
WIDTH = 256
_SCALE = 2048  # no entry of the table reaches 16


@cache
def _load() -> tuple[CompiledTokenizer, NDArray[np.int16]]:
    # Only the package's data is used: its code does not run on tokenizers 1.0.
    locate = distribution("wordllama").locate_file
    tokenizer = Tokenizer.from_file(str(locate("wordllama/tokenizers/l2_supercat_tokenizer_config.json")))
    [table] = load_file(str(locate("wordllama/weights/l2_supercat_256.safetensors"))).values()
    # Integers of the same size are summed several times as fast as half floats, and only direction counts.
    whole = np.empty(table.shape, np.int16)
    for start in range(0, len(table), 4000):
        whole[start : start + 4000] = table[start : start + 4000].astype(np.float32) * _SCALE
    return tokenizer.compile(), whole


def embed(texts: Sequence[str]) -> Matrix:
    tokenizer, table = _load()
    sums = np.zeros((len(texts), WIDTH), np.float32)
    for row, encoding in enumerate(tokenizer.encode_batch(texts, add_special_tokens=False)):
        sums[row] = table.take(encoding.ids, axis=0).sum(axis=0, dtype=np.int32)
    return unit(sums)


def embed_weighted(words: Sequence[str], weights: Sequence[float]) -> Matrix:
    """Return one vector, in which each word counts by its weight."""
    tokenizer, table = _load()
    encodings = [tokenizer.encode(word, add_special_tokens=False).ids for word in words]
    shares = np.repeat(np.array(weights, np.float32), [len(ids) for ids in encodings])
    return unit(shares @ table[[id for ids in encodings for id in ids]].astype(np.float32))


def is_everyday_word(word: str) -> bool:
    """The tokenizer has a token of its own for each of some ten thousand common words."""
    return len(_load()[0].encode(word, add_special_tokens=False)) == 1
