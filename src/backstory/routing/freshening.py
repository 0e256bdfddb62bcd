"""Keep the maps of this machine's checkouts up to date, wherever the settings allow one."""

import logging
import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import cast

from backstory.home import cache_folder
from backstory.model.code import Baseline, Surveyed
from backstory.model.errors import BackstoryError, InputError
from backstory.repositories.checkout import Checkout, checkout_around, checkout_at
from backstory.repositories.places import locate
from backstory.routing.ignoring import is_ignored, unignored_paths
from backstory.routing.mapping import is_read_only, mapped_store
from backstory.settings import Settings
from backstory.transport import Transport

SECONDS, SECONDS_WHEN_ASKED = 2.0, 30.0
SECONDS_FOR_OTHERS = 0.05
# A checkout with more files rests between two looks, a second for each thousand.
LARGE = 3000
# A longer rest was set before the clock went back.
_LONGEST_REST = 3600


def freshen(transport: Transport, settings: Settings, folder: str | None, project: object = None) -> None:
    """Call this before a read, so that it is checked against the code as it now is. Not from a hook.

    The folder's checkout and those of a project given by name come first, and others if that is quick.
    """
    try:
        surveyed = {one.folder: one for one in transport.call("surveys", list[Surveyed])}
        at_hand = checkout_around(folder) if folder else None
        deadline = time.monotonic() + SECONDS
        if at_hand and (settings.commits or str(at_hand.top) in surveyed):
            refresh(transport, settings, at_hand, deadline, surveyed.get(str(at_hand.top)), may_rest=True)
        soon = time.monotonic() + SECONDS_FOR_OTHERS
        for one in sorted(surveyed.values(), key=lambda one: one.project != project):
            checkout = checkout_at(Path(one.folder))
            if checkout is None:
                if one.present:
                    transport.call("capture_absence", type(None), folder=one.folder)
            elif not is_allowed(settings, checkout):
                transport.call("capture_absence", type(None), folder=one.folder, erase=True)
            elif checkout != at_hand and (one.project == project or time.monotonic() < soon):
                refresh(transport, settings, checkout, deadline, one, may_rest=True)
    except BackstoryError as error:  # such as a store that this caller may read but not write
        logging.getLogger("backstory").info("The map of the code was not refreshed. %s", error)


def map_now(transport: Transport, settings: Settings, folder: str) -> None:
    """Call this before `code_map`. It waits longer than `freshen`, and takes a project that is new."""
    checkout = checkout_around(folder)
    if checkout is None:
        raise InputError(f"{folder} is in no git repository. Run this in one, or name a project.")
    if not is_allowed(settings, checkout):
        raise InputError(f"{checkout.top} is not mapped: your settings ignore it, or its store is read-only.")
    last = next(
        (one for one in transport.call("surveys", list[Surveyed]) if one.folder == str(checkout.top)), None
    )
    refresh(transport, settings, checkout, time.monotonic() + SECONDS_WHEN_ASKED, last, create=True)


def is_allowed(settings: Settings, checkout: Checkout) -> bool:
    top = str(checkout.top)
    return not is_read_only(settings, top, None) and not (
        settings.ignore and is_ignored(settings.ignore, top, locate(top))
    )


def refresh(
    transport: Transport,
    settings: Settings,
    checkout: Checkout,
    deadline: float,
    last: Surveyed | None = None,
    *,
    may_rest: bool = False,
    create: bool = False,
) -> int:
    """Return how many files were surveyed. Without `create`, only a project that the store knows is."""
    top = str(checkout.top)
    rest = Path(cache_folder(), "surveys", f"{zlib.crc32(os.fsencode(top)):08x}")
    if not is_allowed(settings, checkout) or (may_rest and last and last.present and _is_resting(rest)):
        return 0

    def baseline() -> Baseline | None:
        returns = cast(type[Baseline | None], Baseline | None)
        return transport.call("capture_baseline", returns, folder=top, project=locate(top), create=create)

    # A repository that the store knows nothing of is not even listed.
    if (known := None if last else baseline()) is None and last is None:
        return 0
    from backstory.repositories.listing import list_files

    is_wanted = _outside(settings, checkout)
    if (listing := list_files(checkout, is_wanted, settings.ignore)) is None:
        return 0
    if len(listing.files) > LARGE:
        with suppress(OSError):
            rest.parent.mkdir(parents=True, exist_ok=True)
            rest.write_text(str(time.time() + len(listing.files) / 1000), encoding="utf-8")
    if last and last.present and last.stamp == listing.stamp_with(last.sessions):
        return 0
    from backstory.repositories.survey import survey  # loads tree-sitter

    known = known or baseline()
    return survey(transport, checkout, listing, known, is_wanted, deadline) if known else 0


def _is_resting(note: Path) -> bool:
    try:
        return 0 < float(note.read_text(encoding="utf-8")) - time.time() < _LONGEST_REST
    except (OSError, ValueError):
        return False


def _outside(settings: Settings, checkout: Checkout) -> Callable[[str], bool]:
    """A folder inside a repository may be ignored, or mapped to another store than a server's."""
    is_open, place = unignored_paths(settings.ignore, checkout), locate(str(checkout.top))
    name = mapped_store(settings, str(checkout.top), place)
    if not (name and settings.store(name).url):
        return is_open

    @cache
    def is_sent(folder: str) -> bool:
        return mapped_store(settings, str(checkout.top / folder), place) == name

    return lambda path: is_sent(path.rpartition("/")[0]) and is_open(path)
