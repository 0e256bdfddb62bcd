"""Which store the user's settings give a folder to."""

from backstory.model import paths
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.repositories.places import locate
from backstory.routing.ignoring import depth_covered, depth_surely_covered, is_ignored
from backstory.settings import PRIVATE, Settings


def mapped_store(settings: Settings, folder: str | None, place: Place | None = None) -> str | None:
    """The nearest mapping wins. A worktree goes by its repository, and failing that by where it lies.

    An ignored folder is never a server's, since commands and tools still work in it.
    """
    if not folder or not any(store.folders for store in settings.stores.values()):
        return None
    place = place or locate(folder)
    spellings = [folder]
    if place.worktree and place.folder:
        inner = paths.inside(paths.normal(folder), [paths.normal(place.worktree)]) or ""
        spellings.insert(0, f"{place.folder}/{inner}")
    for spelling in spellings:
        depths = {
            name: (depth_surely_covered if store.url else depth_covered)(store.folders, spelling)
            for name, store in settings.stores.items()
        }
        if any(depths.values()):
            name = max(depths, key=depths.__getitem__)
            is_withheld = settings.store(name).url and is_ignored(settings.ignore, folder, place)
            return PRIVATE if is_withheld else name
    return None


def store_for(settings: Settings, caller: Caller) -> str:
    """The store that takes a caller's writes. The settings alone decide, so no store need open."""
    return caller.store or mapped_store(settings, caller.folder) or PRIVATE


def is_read_only(settings: Settings, folder: str | None, place: Place | None) -> bool:
    """What is said there is kept nowhere, since no other store may have it."""
    if not any(store.read_only for store in settings.stores.values()):
        return False
    return settings.store(mapped_store(settings, folder, place) or PRIVATE).read_only
