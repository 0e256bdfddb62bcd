"""Find the two ends of `backstory copy`, and copy from one to the other."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from backstory.home import expanded
from backstory.model.errors import InputError, NotFoundError
from backstory.model.locations import PRIVATE, Location, is_database, label_of, store_in, with_store
from backstory.settings import load_settings
from backstory.store.backend import FILE_NAME
from backstory.store.copying import copy_store
from backstory.store.database import Store


@dataclass(frozen=True, slots=True)
class Copied:
    source: str
    target: str
    rows: dict[str, int]
    """By table."""


def ends_of(data: Path, store: str | None, source: str | None, target: str) -> tuple[Location, Location]:
    """A store keeps its name in a database, unless the URL gives it another."""
    name = store or PRIVATE
    settings = None if source else load_settings(data)
    if settings and (url := settings.store(name).url):
        raise InputError(f"The store {name!r} is on the server {url}. Copy it there, or export it.")
    origin = settings.store_location(data, name) if settings else _location(source or "", name)
    return origin, _location(target, store_in(origin) if isinstance(origin, str) else name)


def _location(typed: str, name: str) -> Location:
    if is_database(typed):
        return with_store(typed, store_in(typed, name))
    # Taken for a folder, a mistyped URL would leave its password in a file's name.
    if not typed.strip() or ":/" in typed[2:] or "password=" in typed:
        raise InputError("Name a folder, or a URL that begins with postgresql://. Nothing was copied.")
    path = Path(expanded(typed)).resolve()
    return path.parent if path.name == FILE_NAME else path


def copy_between(origin: Location, destination: Location, on_step: Callable[[str], object]) -> Copied:
    if label_of(origin) == label_of(destination):
        raise InputError(
            f"{label_of(origin)} is the store that would be copied. Nothing was copied. "
            "Name the original with --from."
        )
    if isinstance(origin, Path) and not (origin / FILE_NAME).is_file():
        raise NotFoundError(f"There is no store in {origin}. Nothing was copied.")
    with (
        closing(Store(origin, refusal="The original is only read.")) as source,
        closing(Store(destination)) as target,
    ):
        return Copied(source.label, target.label, copy_store(source, target, on_step))
