"""The caps on tokens, for one run and for the day."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from filelock import FileLock

from backstory.dream.language.provider import NoAnswer
from backstory.settings.language_model import LanguageModel

LEDGER = "language-model-tokens"


def spent_on(day: date, folder: Path) -> int:
    """By every store and process that uses this data folder."""
    try:
        lines = (folder / LEDGER / f"{day}.txt").read_text(encoding="ascii", errors="replace").split()
    except FileNotFoundError:
        return 0
    return max(0, sum(int(line) for line in lines if line.removeprefix("-").isdecimal()))


class Budget:
    """The most that a call can cost is written down before it is made, so a kill cannot lose the count."""

    def __init__(self, settings: LanguageModel, folder: Path, today: Callable[[], date]) -> None:
        self._settings, self._folder, self._today = settings, folder, today
        self._spent = self._open_calls = self._held_back = 0
        self._changed = threading.Condition()

    @property
    def left(self) -> int:
        today = self._settings.daily_tokens - spent_on(self._today(), self._folder)
        return max(0, min(today, self._settings.run_tokens - self._spent))

    @contextmanager
    def holding_back(self, share: float) -> Iterator[None]:
        self._held_back = int(self.left * share)
        try:
            yield
        finally:
            self._held_back = 0

    def reserve(self, tokens: int) -> date:
        """Return the day that it was booked on."""
        with self._changed:
            while True:
                with self._lock():
                    if tokens + self._held_back <= self.left:
                        self._book(day := self._today(), tokens)
                        self._open_calls += 1
                        return day
                if not self._open_calls:
                    raise self._used_up(tokens)
                self._changed.wait()  # an open call will hand back what it did not need

    def settle(self, day: date, reserved: int, used: int) -> None:
        with self._changed:
            self._open_calls -= 1
            self._changed.notify_all()
            with self._lock():
                self._book(day, used - reserved)

    def _lock(self) -> FileLock:
        (self._folder / LEDGER).mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self._folder / LEDGER / "lock")

    def _book(self, day: date, tokens: int) -> None:
        with (self._folder / LEDGER / f"{day}.txt").open("a", encoding="ascii") as ledger:
            ledger.write(f"\n{tokens}")
        self._spent += tokens

    def _used_up(self, tokens: int) -> NoAnswer:
        by_run = self._spent + self._held_back + tokens > self._settings.run_tokens
        whose, name = ("One dream's", "run_tokens") if by_run else ("Today's", "daily_tokens")
        return NoAnswer(
            f"{whose} cap of {getattr(self._settings, name):,} tokens has no room for a call of up to "
            f"{tokens:,}. To go faster, raise language_model.{name}."
        )
