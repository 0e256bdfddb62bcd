"""One persistent memory for AI coding agents."""

from backstory.version import __version__

# Hooks import this package on every prompt, so nothing loads until it is named, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from backstory.memory import Memory
    from backstory.model.errors import (
        AccessError,
        BackstoryError,
        ConflictError,
        InputError,
        ModelError,
        NotFoundError,
        StoreError,
    )
    from backstory.model.notes import Evidence, Note
    from backstory.model.results import Hit, Session

__all__ = [
    "AccessError",
    "BackstoryError",
    "ConflictError",
    "Evidence",
    "Hit",
    "InputError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Note",
    "Session",
    "StoreError",
    "__version__",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from backstory import memory
    from backstory.model import errors

    return getattr(errors if name.endswith("Error") else memory, name)
