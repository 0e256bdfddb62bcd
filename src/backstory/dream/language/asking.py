"""Structured calls to the user's language model, with retries and under the caps."""

import json
import random
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from backstory.dream.language.apis import Anthropic, OpenAI
from backstory.dream.language.budget import Budget
from backstory.dream.language.programs import ClaudeCode, Codex
from backstory.dream.language.provider import (
    POLL_SECONDS,
    Failed,
    NoAnswer,
    Provider,
    Request,
    Stopped,
    Usage,
    cancelled,
)
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.settings.language_model import LanguageModel

Shape = TypeVar("Shape", bound=BaseModel)
Item = TypeVar("Item")
Result = TypeVar("Result")

PROVIDERS: dict[str, type[ClaudeCode | Codex | Anthropic | OpenAI]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "anthropic": Anthropic,
    "openai": OpenAI,
}
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
FAILURES_IN_A_ROW = 3


class Asker:
    """One run's calls. Threads may share it. It starts and imports nothing until the first call."""

    def __init__(
        self,
        settings: LanguageModel,
        folder: Path,
        stopped: Stopped = lambda: False,
        today: Callable[[], date] = date.today,
    ) -> None:
        """`folder` is the data folder, where the day's tokens are counted."""
        self.settings, self.budget = settings, Budget(settings, folder, today)
        self.usage, self.calls = Usage(), 0
        self._stopped, self._interrupted = stopped, False
        self._provider: Provider | None = None
        self._given_up: str | None = None
        self._failures: list[str] = []
        """Since the last answer."""
        self._lock, self._first_call = threading.Lock(), threading.Lock()

    def ask(self, system: str, text: str, shape: type[Shape]) -> Shape:
        """Return the model's answer as `shape`, or raise NoAnswer with the reason in plain words."""
        request = request_for(system, text, shape)
        # Calls go one by one until one is answered: that finds a lost login, and fills the prompt cache.
        with self._first_call:
            if not self.calls:
                return self._with_retries(request, shape)
        return self._with_retries(request, shape)

    def side_by_side(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[tuple[Item, Result | NoAnswer], None, None]:
        """Yield each item as its work ends. Closing this early ends the calls under way."""

        def attempt(item: Item) -> tuple[Item, Result | NoAnswer]:
            try:
                return item, work(item)
            except NoAnswer as failure:
                return item, failure

        # What stopped the work before this may have been the fault of its own items.
        self._failures = []
        ahead, room = iter(items), self.settings.parallel
        running: set[Future[tuple[Item, Result | NoAnswer]]] = set()
        with ThreadPoolExecutor(room) as pool:
            try:
                while True:
                    running |= {pool.submit(attempt, item) for item in islice(ahead, room - len(running))}
                    if not running:
                        return
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (future.result() for future in done)
            except BaseException:
                self._interrupted = True
                raise

    def most_for(self, request: Request) -> Usage:
        sent = estimate_tokens(f"{request.system} {request.text} {json.dumps(request.schema)}")
        return Usage(sent + PROVIDERS[self.settings.provider].overhead, self.settings.output_tokens)

    def stopped(self) -> bool:
        return self._interrupted or self._stopped()

    def _require_no_end(self) -> None:
        if self.stopped():
            raise cancelled()
        if self._given_up:
            raise NoAnswer(self._given_up, lasting=True)

    def _require_hope(self) -> None:
        self._require_no_end()
        if len(failures := self._failures) >= FAILURES_IN_A_ROW:
            raise NoAnswer(failures[0], lasting=True)

    def _with_retries(self, request: Request, shape: type[Shape]) -> Shape:
        attempt = 0
        while True:
            self._require_hope()
            most = self.most_for(request)
            day = self.budget.reserve(most.total)
            try:
                return self._once(request, shape, day, most)
            except NoAnswer as failure:
                if failure.lasting or failure.retry_after > LONGEST_PAUSE:
                    self._given_up = self._given_up or str(failure)
                    raise
                if attempt == self.settings.retries:
                    self._failures.append(str(failure))
                    raise Failed(str(failure)) from None
                self._pause(max(failure.retry_after, FIRST_PAUSE * 2**attempt * random.uniform(1, 1.5)))
                attempt += 1

    def _once(self, request: Request, shape: type[Shape], day: date, most: Usage) -> Shape:
        used = Usage()
        try:
            self._require_no_end()
            with self._lock:
                provider = self._provider = self._provider or PROVIDERS[self.settings.provider](self.settings)
            used = most  # a call that was cut off may have been billed in full
            reply = provider.complete(request, self.stopped)
            used = reply.usage if reply.usage and reply.usage.total > 0 else most
        except NoAnswer as failure:
            used = Usage() if failure.free else used
            raise
        finally:
            self.budget.settle(day, most.total, used.total)
            with self._lock:
                self.usage += used
        answer = _parsed(reply.text, shape)
        with self._lock:
            self.calls, self._failures = self.calls + 1, []
        return answer

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + min(seconds, LONGEST_PAUSE)
        while (left := end - time.monotonic()) > 0 and not self.stopped():
            time.sleep(min(left, POLL_SECONDS))


def request_for(system: str, text: str, shape: type[BaseModel]) -> Request:
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        _make_strict(part)
    return Request(system, text, schema)


def _make_strict(schema: dict[str, Any]) -> None:
    """OpenAI and Codex refuse an object with optional or further fields."""
    if "properties" in schema:
        schema.update(required=list(schema["properties"]), additionalProperties=False)
        for field in schema["properties"].values():
            field.pop("title", None)
            field.pop("default", None)


def _parsed(text: str, shape: type[Shape]) -> Shape:
    # A server that ignores the schema lets its model think aloud first, and wrap the answer in a code fence.
    if not text.lstrip().startswith("{"):
        text = text.split("</think>", 1)[-1]
    try:
        return shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        raise NoAnswer(
            "The language model's answer was not in the form asked for, or was cut short. "
            "Choose a stronger model, or raise language_model.output_tokens."
        ) from None
