"""What a person chooses for a start, how it is checked, and what of it is remembered."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from backstory.clients.base import Machine
from backstory.clients.launchable import LAUNCHABLE
from backstory.clients.registry import title_of
from backstory.home import data_folder
from backstory.model.errors import InputError, NotFoundError
from backstory.model.validation import MAX_ITEMS
from backstory.repositories.places import locate

BRIEF, NONE = "brief", "none"
_LONGEST_NAME = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Choices:
    """What is empty is left to the client."""

    client: str = ""
    model: str = ""
    effort: str = ""
    mode: str = ""
    role: str = ""
    context: tuple[str, ...] = (BRIEF,)
    """`brief`, notes, themes and files of the spec."""

    @property
    def skips_permissions(self) -> bool:
        mode = LAUNCHABLE[self.client].modes.get(self.mode)
        return bool(mode and mode.skips_permissions)


def program_of(client: str, machine: Machine) -> str | None:
    # A relative entry would let the folder at hand supply the program.
    folders = [one for one in machine.env.get("PATH", "").split(os.pathsep) if Path(one).is_absolute()]
    return shutil.which(LAUNCHABLE[client].program, path=os.pathsep.join(folders))


def installed(machine: Machine) -> list[str]:
    return [client for client in LAUNCHABLE if program_of(client, machine)]


def require_installed(machine: Machine) -> list[str]:
    if found := installed(machine):
        return found
    programs = ", ".join(launching.program for launching in LAUNCHABLE.values())
    raise NotFoundError(f"No client is installed: none of {programs} is on the PATH. Install one.")


def client_named(given: str) -> str:
    """By its name, its title or its program."""
    for name, launching in LAUNCHABLE.items():
        if _plain(given) in (_plain(name), _plain(launching.program)):
            return name
    raise InputError(f"Backstory cannot start {given!r}. Name one of {', '.join(LAUNCHABLE)}.")


def checked(choices: Choices) -> Choices:
    """Return them as the client spells them, or refuse what it does not have."""
    client = client_named(choices.client)
    context = tuple(dict.fromkeys(_keyword(item.strip()) for item in choices.context))
    if NONE in context and len(context) > 1:
        raise InputError("The context is `none` or a list of items, and not both. Drop one of them.")
    if len(context) > MAX_ITEMS:
        raise InputError(f"The context is over the limit of {MAX_ITEMS} items. Choose fewer.")
    return Choices(
        client,
        _name("model", choices.model),
        _one_of(LAUNCHABLE[client].efforts, choices.effort, "effort", client),
        _one_of(LAUNCHABLE[client].modes, choices.mode, "permission mode", client),
        _name("role", choices.role),
        tuple(item for item in context if item not in (NONE, "")),
    )


def _keyword(item: str) -> str:
    return item.lower() if item.lower() in (BRIEF, NONE) else item


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _name(what: str, given: str) -> str:
    if len(name := given.strip()) > _LONGEST_NAME or not name.isprintable():
        raise InputError(f"Give the {what}'s name on one line, in at most {_LONGEST_NAME} characters.")
    return name


def _one_of(names: Iterable[str], given: str, what: str, client: str) -> str:
    if not given.strip():
        return ""
    if found := next((name for name in names if _plain(name) == _plain(given)), None):
        return found
    advice = (
        f"Choose one of {', '.join(names)}." if names else "It takes none at its start, so leave that out."
    )
    raise InputError(f"{title_of(client)} has no {what} {given!r}. {advice}")


def remembered(folder: Path, client: str | None = None) -> Choices:
    """The last choices in a folder's project. Model, effort and mode are each client's own."""
    saved = _saved(folder)
    latest = saved[-1] if saved else Choices()
    client = client or latest.client
    own = next((one for one in saved if one.client == client), Choices(client))
    return replace(own, role=latest.role, context=latest.context)


def remember(folder: Path, choices: Choices) -> None:
    kept = [*(one for one in _saved(folder) if one.client != choices.client), _guarded(choices)]
    path = _file(folder)
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(TypeAdapter(list[Choices]).dump_json(kept, indent=2))
        draft.replace(path)
    except OSError as error:
        log.warning("These choices are not remembered, since %s cannot be written: %s.", path, error.strerror)


def _guarded(choices: Choices) -> Choices:
    """Skipping permissions has to be asked for each time."""
    return replace(choices, mode="") if choices.skips_permissions else choices


def _saved(folder: Path) -> list[Choices]:
    """One for each client, the latest last."""
    try:
        saved = TypeAdapter(list[Choices]).validate_json(_file(folder).read_bytes())
        return [_guarded(checked(one)) for one in saved]
    except (OSError, ValidationError, InputError):
        return []  # they are only a convenience, and the next start writes the file anew


def _file(folder: Path) -> Path:
    """Named by a hash, so that no project's name outlives `forget` here."""
    place = locate(str(folder))
    identity = json.dumps(place.remote or place.folder).encode()
    return Path(data_folder(), "launches", f"{hashlib.blake2b(identity, digest_size=10).hexdigest()}.json")
