"""The store that the resident holds open, and the changes made around it."""

import threading
from pathlib import Path

from backstory.model.errors import StoreError
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.settings import FILE_NAME, load_settings
from backstory.transport.in_process import InProcess

# Operations read these at each call. Any other setting may have shaped what is loaded.
_PASSING = {"ignore", "brief_tokens", "idle_seconds"}


class OpenStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings_stamp = _stamp(folder / FILE_NAME)
        self.latest = InProcess.open(folder, Caller(), models="present")
        self._identity = self._file_identity()
        self._lock = threading.Lock()

    def current(self) -> InProcess:
        """Return the store with the settings as they now are. Raises while those cannot be read."""
        if self.is_replaced():
            raise StoreError(f"The store in {self._folder} was deleted or replaced. Try again.")
        with self._lock:
            if (stamp := _stamp(self._folder / FILE_NAME)) != self._settings_stamp:
                settings, old = load_settings(self._folder), self.latest.context
                if settings.model_dump(exclude=_PASSING) == old.settings.model_dump(exclude=_PASSING):
                    self.latest = InProcess(Context(old.store, old.searcher, settings, old.caller))
                else:
                    self.latest = InProcess.open(self._folder, Caller(), models="present")
                    old.store.close()
                self._settings_stamp = stamp
            return self.latest

    def is_replaced(self) -> bool:
        return self._file_identity() != self._identity

    def _file_identity(self) -> tuple[int, ...]:
        return _stamp(self.latest.context.store.path)[:2]

    def close(self) -> None:
        # Closing deletes the journal by its name, which may by now be another database's.
        if not self.is_replaced():
            self.latest.close()


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
