"""A writer's words as a note keeps them."""

from collections.abc import Iterable

from backstory.model.framing import without_injections
from backstory.model.redaction import redact
from backstory.model.validation import storable


def clean(text: str | None) -> str:
    return redact(without_injections(storable(text))).strip() if text else ""


def clean_all(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(clean, texts))))


def clean_subject(subject: str | None) -> str:
    return " ".join(clean(subject).lower().split())
