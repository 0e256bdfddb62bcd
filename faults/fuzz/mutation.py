"""Changes to JSON that keep it JSON, so that an input gets past a parser's first check."""

import ast
import copy
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any

ODD_NUMBERS = [0, 1, 2, -1, 2**31, 2**63, -(2**63), 10**30, 1.5, 1e308, 253402300800, 1772359200000]
ODD_TEXTS = ["", " ", "\0", "\ud83d", "\n", "\r\n", "..", "/", "~nobody", "é梨🍐", "İ", "²", "9" * 5000]
ODD_TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30", "1969-12-31T00:00:00Z"]
ODD_VALUES = [None, True, False, [], {}, [None], [[]], [{}], *ODD_NUMBERS, *ODD_TEXTS, *ODD_TIMES]


def words_in(sources: Iterable[Path]) -> list[str]:
    """Return the short strings in a parser's source: the keys, types and prefixes that it looks for."""
    nodes = (node for source in sources for node in ast.walk(ast.parse(source.read_bytes())))
    found = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return sorted(word for word in found if 0 < len(word) < 60)


def scrambled(data: bytes, random: Random, words: list[str]) -> bytes:
    """Replace a few bytes with a word, an odd text, another part of the input, or nothing."""
    start, other = random.randint(0, len(data)), random.randint(0, len(data))
    pieces = [random.choice(words), random.choice(ODD_TEXTS), random.choice(ODD_TIMES), ""]
    choices = [*(piece.encode(errors="surrogatepass") for piece in pieces), data[other : other + 40]]
    piece = random.choice([*choices, random.randbytes(1)]) * random.choice([1, 1, 1, 1, 2, 300])
    return data[:start] + piece + data[start + random.choice([0, 0, 1, 4, 20]) :]


def mutated_lines(data: bytes, random: Random, words: list[str], scramble: Callable[[bytes], bytes]) -> bytes:
    """Change a few values in JSON Lines. One time in ten, and where it is no JSON, change bytes."""
    try:
        records = [json.loads(line) for line in data.splitlines()]
        if not records or random.random() < 0.1:
            return scramble(data)
        for _ in range(random.choice([1, 1, 2, 4])):
            _change(records, random, words, scramble)
        return as_lines(records)
    except (ValueError, RecursionError):
        return scramble(data)


def as_lines(records: Iterable[Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _change(records: list[Any], random: Random, words: list[str], scramble: Callable[[bytes], bytes]) -> None:
    places = list(_places(records))
    if not places:
        return
    (parent, key), (donor, donor_key) = random.choice(places), random.choice(places)
    value = parent[key]
    odd, word, borrowed = random.choice(ODD_VALUES), random.choice(words), donor[donor_key]
    new = copy.deepcopy(random.choice([odd, odd, word, borrowed, [value], {word: value}]))
    match random.randrange(6):
        case 0:
            del parent[key]
        case 1 if isinstance(parent, dict):
            parent[random.choice(words)] = new
        case 1:
            parent.insert(random.randint(0, len(parent)), copy.deepcopy(value))
        case 2 if isinstance(value, str):
            parent[key] = random.choice([word + value, value + word])
        case 3 if isinstance(value, str):
            inner = value.encode(errors="replace")
            inner = mutated_lines(inner, random, words, scramble) if value[:1] == "{" else scramble(inner)
            parent[key] = inner.decode(errors="replace")
        case _:
            parent[key] = new


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
