"""Work that reads the store or the disk, kept off the thread that draws."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from backstory.model.errors import BackstoryError

T = TypeVar("T")


async def in_background(work: Callable[[], T], complain: Callable[[str], None]) -> T | None:
    """Return None after a fault, which `complain` has then shown."""
    try:
        return await asyncio.to_thread(work)
    except (BackstoryError, OSError) as error:
        complain(str(error))
        return None
