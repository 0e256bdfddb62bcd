"""Compile each SQL statement once in a process. For each test's own store that was 40% of the time."""

from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache


class _ByKindOfDatabase(LRUCache):
    """SQLAlchemy's keys begin with the engine's own dialect."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


def share_compiled_statements():
    cache = _ByKindOfDatabase(2000)
    event.listen(Engine, "engine_connect", lambda opened: opened.execution_options(compiled_cache=cache))
