"""What the adapters have in common: a store, which they close if they opened it."""

from typing import Self

from backstory.integrations.users import Location, opened


class Adapter:
    def __init__(self, memory: Location) -> None:
        self._memory = opened(memory)
        self._opened_it = self._memory is not memory

    def close(self) -> None:
        """Close the store, unless it was given as an open `Memory`."""
        if self._opened_it:
            self._memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
