"""Ask why a file is as it is, the way a person names it at a shell."""

import logging
import os
from pathlib import Path

from backstory.home import data_folder, expanded
from backstory.local import commits
from backstory.model import paths
from backstory.model.errors import InputError
from backstory.model.origins import Why
from backstory.model.projects import Place
from backstory.model.validation import MAX_NAME
from backstory.repositories.checkout import checkout_around, real_path
from backstory.repositories.places import locate
from backstory.settings import load_settings
from backstory.transport import Transport

_log = logging.getLogger(__name__)


def trace(transport: Transport, file: str, *, project: str | Place | None = None, limit: int = 20) -> Why:
    """Read the commits of the repository that the file is in, and then ask the store."""
    if not file.strip() or len(file) > MAX_NAME or "\0" in file:
        raise InputError("Give a file's path or its name, as in `backstory why src/app.py`.")
    typed = paths.normal(expanded(file))
    # The file itself may be a link, and is known to git by its own name.
    path = real_path(Path(typed).parent) / Path(typed).name
    if os.path.isdir(path):  # noqa: PTH112 - pathlib raises on a name that is too long
        raise InputError(f"{file} is a folder. Give one file in it.")
    foreign = paths.is_absolute(typed) and not Path(typed).is_absolute()
    checkout = None if foreign else checkout_around(path.parent)
    exists = os.path.lexists(path)

    def ask(name: str, within: str | Place | None, **how: object) -> Why:
        return transport.call("why", Why, file=name, project=within, limit=limit, **how)

    if checkout is None:
        found = ask(str(path), project) if not paths.is_absolute(typed) else Why(typed)
        return found if found.origins or found.more else ask(typed, project)

    def ask_with_commits(inner: str) -> Why:
        formerly, settings = {}, load_settings(Path(data_folder()))
        if commits.is_wanted(settings, checkout):
            try:
                commits.take_commits(transport, settings, checkout)
                formerly = commits.take_commits_of_file(transport, settings, checkout, inner)
            except InputError as error:
                _log.warning("%s", error)
        return ask(inner, within, exact=True, formerly=formerly)

    within = project or locate(str(checkout.top))
    inner = paths.inside(path.as_posix(), [checkout.top.as_posix()]) or typed
    found = ask_with_commits(inner)
    if exists or any(origin.status is None for origin in found.origins) or paths.is_absolute(typed):
        return found
    # No such file was ever here, so what was typed is a path from the top, or the end of one.
    named = ask(typed, within) if not typed.startswith("../") else found
    if named.file == inner or not (named.origins or named.more):
        return found if found.origins else named
    return named if paths.is_absolute(named.file) else ask_with_commits(named.file)
