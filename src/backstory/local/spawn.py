"""Start the resident so that it has nothing in common with whoever needed it."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from backstory.home import data_folder

# Each further thread of these libraries costs memory, and none makes our small calls faster.
_FRUGAL = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


def spawn_resident(*, sweep: bool = False) -> threading.Thread:
    """Return a thread that ends when the process does."""
    folder = data_folder()
    Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "backstory", "resident", "--home", folder, *["--sweep"] * sweep],
        # A client waits for its hook's pipes to close, and a working folder cannot be unmounted.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=Path(sys.executable).anchor,
        env=_FRUGAL | dict(os.environ),
        start_new_session=True,
        creationflags=flags,
    )
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    return reaper
