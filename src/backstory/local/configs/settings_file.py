"""Edits to the user's own settings, checked before they are written."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from backstory.local.configs import files, toml
from backstory.model.errors import InputError
from backstory.model.validation import complaint
from backstory.settings import FILE_NAME, Settings


def edited_settings(data: Path, change: Callable[[str], str]) -> str:
    """Return the file's new text."""
    path = data / FILE_NAME
    new = files.edited(files.read(path), change)
    if not files.is_writable(path):
        raise InputError(f"{path} cannot be written. Nothing was changed.")
    try:
        Settings.model_validate(toml.load(files.body(new)))
    except ValidationError as error:
        raise InputError(f"Nothing was changed, since in {path} then {complaint(error)}.") from None
    return new
