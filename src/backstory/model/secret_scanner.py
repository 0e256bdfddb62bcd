"""Providers' keys, found by Kingfisher's rules. Nothing here reaches the network."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from backstory.home import cache_folder
from backstory.model.secret_values import is_code, is_hash, is_random

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

_TOKEN_CHARACTERS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+/-"
_ONLY_TOKENS = bytes(byte if byte in _TOKEN_CHARACTERS else 32 for byte in range(256))
_SHORTEST_TOKEN = 14
_INTRODUCES_A_KEY = re.compile(rb"(?i)[=:>,|][\s\"'`]*$|key|token|secret")
# Many rules want a space or a quote after the key, and would miss one in `f(KEY)` or at a sentence's end.
_PUNCTUATION = bytes.maketrans(b",()<>[]{}?!*&|", b" " * 14)
_FULL_STOP = re.compile(rb"[.:](?![\w/])")
# Rules find these only to pair them with a secret, and do not say which of the pair is which.
_PUBLIC = re.compile(r"-(?:id|url|host|domain|name|username|address|repository|pub|public)(?:-key|\.\d|$)")
# Pairing findings is quadratic, so a long text is scanned in pieces that overlap by more than a key.
_PIECE = 16_384
_OVERLAP = 4_096

_loading = threading.Lock()
_loaded: "Scanner | None" = None


def scanner() -> "Scanner":
    global _loaded
    with _loading:
        if _loaded is None:
            from kingfisher_sdk import Rules, Scanner

            # Kingfisher compiles again if it cannot use or write its cache.
            overrides = Path(__file__).with_name("secret_scanner.yml")
            _loaded = Scanner(Rules([overrides], cache_dir=Path(cache_folder(), "redaction")))
        return _loaded


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    # Findings come as byte offsets. With a `?` for each other character, those are offsets in `text` too.
    data = text.encode("ascii", "replace")
    for offset in range(0, max(len(data) - _OVERLAP, 1), _PIECE - _OVERLAP):
        piece = data[offset : offset + _PIECE]
        if not _may_hold_a_key(piece):
            continue
        for copy in {piece, _FULL_STOP.sub(b" ", piece.translate(_PUNCTUATION))}:
            for finding in filter(_is_secret, scanner().scan(copy)):
                yield offset + finding.location["start_offset"], offset + finding.location["end_offset"]


def _may_hold_a_key(data: bytes) -> bool:
    for token in re.finditer(rb"[^ ]{%d,}" % _SHORTEST_TOKEN, data.translate(_ONLY_TOKENS)):
        word = token[0].decode()
        if is_hash(word):
            before = data[max(token.start() - 64, 0) : token.start()]
            if word.strip("-") and _INTRODUCES_A_KEY.search(before):
                return True
        elif is_random(word):
            return True
    return False


def _is_secret(finding: "Finding") -> bool:
    if _PUBLIC.search(finding.rule_id) or (finding.secret.startswith("s.") and is_code(finding.secret)):
        return False  # A method of `s` has the shape of an old Vault token.
    return is_random(finding.secret)
