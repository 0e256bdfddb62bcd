"""Take secrets and private spans out of text before it is kept."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from backstory.home import cache_folder


@cache
def _scanner() -> Any:
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=cache_folder() + "/rules"))


def warm_up() -> None:
    _scanner()


def redact(text: str) -> str:
    text = re.sub(r"(?is)<private>.*?(?:</private>|\Z)", "[private]", text.replace("\0", ""))
    data = text.encode("utf-8", "replace")
    if re.search(rb"[\w-]{16}", data):
        for secret in {finding.secret for finding in _scanner().scan(data)}:
            data = data.replace(secret.encode(), b"[redacted]")
    return data.decode()


def redact_all(texts: Sequence[str]) -> list[str]:
    return [redact(text) for text in texts]
