"""Make this build a later one, which has one more migration."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from alembic.config import Config

from backstory.store import backups, database, migrate
from backstory.store.schema import REVISION

NEXT = f"{int(REVISION) + 1:04}"


def _config(**given: Any) -> Config:
    config = Config(**given)
    folders = (Path(migrate.__file__).with_name("migrations"), Path(__file__).parent)
    config.set_main_option("path_separator", "os")
    config.set_main_option("version_locations", os.pathsep.join(str(one / "versions") for one in folders))
    return config


@contextmanager
def later_build() -> Iterator[None]:
    with ExitStack() as held:
        held.enter_context(patch.object(migrate, "Config", _config))
        for module in (backups, database, migrate):
            held.enter_context(patch.object(module, "REVISION", NEXT))
        yield
