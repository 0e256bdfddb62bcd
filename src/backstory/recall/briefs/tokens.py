"""How many tokens a text takes, erring high, without a tokenizer: each client's model has its own."""

import math
import string
from operator import mul

_CLASSES = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b" ": b" ",
    b"+": bytes(range(0x80, 0xC0)),  # the later bytes of a character
    b"2": bytes(range(0xC0, 0xE0)),  # accented Latin, Greek, Cyrillic, Hebrew, Arabic
    b"3": bytes([*range(0xE0, 0xEA), 0xEE, 0xEF]),  # Chinese, Japanese, Indic scripts, symbols
    b"K": bytes(range(0xEA, 0xEE)),  # Korean
    b"4": bytes(range(0xF0, 0x100)),  # emoji
}
_SHAPES = bytes(next((name[0] for name, its in _CLASSES.items() if byte in its), 46) for byte in range(256))
# Tokens for each occurrence of a shape. docs/briefs.md says how they compare with real tokenizers.
_COSTS = {
    b"a": 0.1,
    b" a": 0.65,
    b".a": 0.7,
    b"0a": 1.0,
    b"aaaaaaa": 0.8,
    b"a" * 11: 2.5,
    b"A": 0.9,
    b"0": 1.0,
    b".": 0.9,
    b"2": 1.35,
    b"3": 2.2,
    b"K": 3.0,
    b"4": 3.0,
}


def estimate_tokens(text: str) -> int:
    shape = f" {text}".encode().translate(_SHAPES)
    return math.ceil(sum(map(mul, map(shape.count, _COSTS), _COSTS.values())))
