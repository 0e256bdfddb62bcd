"""Say what to install when a framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from backstory.model.extras import extra_command


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Stand around a framework's imports."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This integration needs the extra {extra!r} ({error}). "
            f"Install it with `{extra_command(extra)}`.",
            name=error.name,
        ) from error
