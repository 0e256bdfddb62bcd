"""The stores that the resident holds open, and the changes made around them."""

import threading
from pathlib import Path

from backstory.model.errors import StoreError
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.routing.stores import Stores
from backstory.settings import FILE_NAME


class OpenStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings_stamp = _stamp(folder / FILE_NAME)
        self.stores = Stores(folder, models="present")
        self._lock = threading.Lock()

    def current(self) -> Router:
        """Return the stores with the settings as they now are. Raises while those cannot be read."""
        if self.stores.is_replaced():
            raise StoreError(f"The store in {self._folder} was deleted or replaced. Try again.")
        with self._lock:
            if (stamp := _stamp(self._folder / FILE_NAME)) != self._settings_stamp:
                self.stores.reload_settings()
                self._settings_stamp = stamp
        return Router(self.stores, Caller())


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
