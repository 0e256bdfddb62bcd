"""How a call reaches the operations: in this process, or over a socket."""

from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Transport(Protocol):
    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        """Run an operation. `returns` lets a remote transport decode without importing the operations."""

    def close(self) -> None: ...
