"""Backstory as hooks and commands reach it: through the resident, whose memory is what gets reported."""

import atexit
import os

from backstory import Memory
from backstory.local import resident
from backstory.model.scopes import Caller
from bench.systems import backstory
from bench.systems.serve import process_megabytes


class System(backstory.System):
    def open(self, folder: str) -> None:
        os.environ["BACKSTORY_HOME"] = folder
        atexit.register(resident.stop_resident)  # after a failed run too
        self.memory = Memory(resident.connect(Caller(), start=True))

    def megabytes(self) -> dict[str, float]:
        info = resident.resident_info()
        if info is None:
            raise RuntimeError("The resident is not running, so the searches ran in this process.")
        return process_megabytes(info.pid)

    def close(self) -> None:
        self.memory.close()
        resident.stop_resident()
