"""What every way of reaching a language model has in common."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from backstory.model.errors import ModelError
from backstory.model.redaction import REDACTED, redact
from backstory.recall.briefs.prose import clipped
from backstory.settings.language_model import LanguageModel

Stopped = Callable[[], bool]
POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """With those that were read from the provider's cache."""
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: Self) -> Self:
        return type(self)(self.input + other.input, self.output + other.output)

    def cost(self, settings: LanguageModel) -> float | None:
        if settings.input_price is None or settings.output_price is None:
            return None
        return (self.input * settings.input_price + self.output * settings.output_price) / 1e6


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    """The same in many calls, so that a provider can cache it."""
    text: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    usage: Usage | None
    """None where the provider does not say."""


class NoAnswer(ModelError):
    """A call gave nothing usable. The message is for the person, and holds no key."""

    def __init__(
        self, why: str, *, lasting: bool = False, free: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(why)
        self.lasting = lasting
        """Any other call of this run would fail alike."""
        self.free = free
        """The call was turned away before a model worked on it."""
        self.retry_after = retry_after


class Failed(NoAnswer):
    """This very request was made, with its retries, and the next may fare better."""


class Provider(Protocol):
    overhead: int
    """Tokens that it adds to each call, erring high."""

    def complete(self, request: Request, stopped: Stopped) -> Reply:
        """Try once, within the time limit, and give up soon after `stopped()`. Raises NoAnswer."""


def cancelled() -> NoAnswer:
    return NoAnswer("The dream was cancelled.", lasting=True)


def too_slow(settings: LanguageModel) -> NoAnswer:
    return NoAnswer(
        f"The language model gave no answer in {settings.timeout_seconds:g} seconds. "
        "If it is just slow, raise language_model.timeout_seconds."
    )


def refusal(status: int | None, said: str, key: str, log_in: str, retry_after: float = 0) -> NoAnswer:
    """Put an HTTP status in plain words. `log_in` says how to mend the login."""
    if status in (401, 403):
        # What a server says here often repeats a part of the key.
        return NoAnswer(f"The language model refused the login. {log_in}", lasting=True, free=True)
    if status == 429:
        why = "The language model is rate-limited, or its allowance is used up."
        return NoAnswer(why, free=True, retry_after=retry_after)
    said = clipped(" ".join(redact((said.replace(key, REDACTED) if key else said)[:4000]).split()), 200)
    why = (
        f"The language model failed{f' with status {status}' if status else ''}: {said or 'no reason given'}"
    )
    return NoAnswer(f"{why.rstrip('.')}.", lasting=status in (402, 404), free=status is not None)


def key_in(variable: str | None) -> str:
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # The name is left out, since people paste the key itself in its place.
        raise NoAnswer(
            "The language model has no key. Export it in the variable that language_model.key_variable "
            "names (for Anthropic, ANTHROPIC_API_KEY by default), and run `backstory stop`.",
            lasting=True,
            free=True,
        )
    return key
