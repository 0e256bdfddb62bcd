"""Where a store lies: in a folder, or in the database that a `postgresql://` URL names."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from backstory.model.errors import InputError

Location = Path | str
"""A string is always a URL."""

PRIVATE = "private"
STORE_NAME = r"^\w[\w-]{0,59}$"

# With a bare @, / or ? in it, part of a password would pass for the host and be shown in errors.
_URL = re.compile(
    r"(?i:postgres(?:ql)?)://(?:(?P<user>[^:@/?]*)(?P<password>:[^@/?]*)?@)?"
    r"(?P<place>[^@?]*)(?:\?(?P<query>[^@]*))?"
)
_SHOWN = ("host", "port", "user", "dbname", "store")


def is_database(location: object) -> bool:
    return isinstance(location, str) and location.strip().lower().startswith(("postgresql://", "postgres://"))


def _parts(url: str) -> tuple[re.Match[str], dict[str, str]]:
    found = _URL.fullmatch(url.strip())
    if not (found and url.strip().isprintable()):
        raise InputError(
            "A database's URL is written postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "In a name or password, write @ as %40, / as %2F, ? as %3F and % as %25"
        )
    pairs = (pair.partition("=") for pair in (found["query"] or "").split("&") if pair)
    return found, {name: value for name, _, value in pairs}


def _joined(user: str, place: str, query: dict[str, str]) -> str:
    options = "&".join(f"{name}={value}" for name, value in query.items())
    return f"postgresql://{user and f'{user}@'}{place}{options and f'?{options}'}"


def store_in(url: str, default: str = PRIVATE) -> str:
    """Return the name of the store that a URL chooses with `?store=`."""
    name = unquote(_parts(url)[1].get("store", default))
    if not re.fullmatch(STORE_NAME, name):
        raise InputError("A store's name is at most 60 letters, digits, dashes and underscores")
    return name


def with_store(url: str, name: str | None) -> str:
    """Return the URL of another store in the same database, or without a name the database's own."""
    found, query = _parts(url)
    query.pop("store", None)
    user = (found["user"] or "") + (found["password"] or "")
    return _joined(user, found["place"], query | ({"store": quote(name)} if name else {}))


def label_of(location: Location) -> str:
    """What may be shown of a location: never a password."""
    if isinstance(location, Path):
        return str(location)
    found, query = _parts(location)
    shown = {name: value for name, value in query.items() if name in _SHOWN}
    return _joined(found["user"] or "", found["place"], shown)
