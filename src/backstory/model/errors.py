"""Every error that Backstory raises on purpose.

BackstoryError
├── InputError
├── NotFoundError
├── ConflictError
├── AccessError
├── StoreError
└── ModelError
"""


class BackstoryError(Exception):
    """The message says what happened, what was kept and what to do next."""


class InputError(BackstoryError, ValueError):
    """An argument, a setting or a file is wrong, or past a limit."""


class NotFoundError(BackstoryError, LookupError):
    """Nothing that the caller can see has this id or name."""


class ConflictError(BackstoryError):
    """What the caller meant to change has changed since it was read."""


class AccessError(BackstoryError):
    """A server does not know the key, or the key may not do this."""


class StoreError(BackstoryError):
    """The store cannot be reached, read or written."""


class ModelError(BackstoryError):
    """An embedding model or reranker cannot be fetched or run."""
