"""How many tokens a text takes, erring high, without a tokenizer: each client's model has its own."""

import math
import string

_CLASSES = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b" ": b" ",
    b"+": bytes(range(0x80, 0xC0)),  # the later bytes of a character
    b"2": bytes(range(0xC0, 0xE0)),  # accented Latin, Greek, Cyrillic, Hebrew, Arabic
    b"3": bytes(range(0xE0, 0xF0)),  # Chinese, Japanese, Korean, Indic scripts, symbols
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
    b"A": 0.9,
    b"0": 1.0,
    b".": 0.9,
    b"2": 1.0,
    b"3": 2.0,
    b"4": 3.0,
}


def estimate_tokens(text: str) -> int:
    shape = f" {text}".encode().translate(_SHAPES)
    return math.ceil(sum(shape.count(part) * cost for part, cost in _COSTS.items()))
