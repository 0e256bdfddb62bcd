"""Fetch the models for a command that a person is waiting on, and fail fast when offline."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from backstory.model.errors import ModelError
from backstory.recall.model_files import CURE, fetch_model, find_model, is_folder
from backstory.settings import load_settings

RETRY_SECONDS = 600
FAILURE_MARK = "model-fetch-failed"


def fetch_models(folder: Path, *, insist: bool, on_start: Callable[[str], None]) -> None:
    """Fetch what is missing. After a failure, only a caller that insists tries again soon."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    mark = folder / FAILURE_MARK
    for model in load_settings(folder).local_models:
        if find_model(model.model, model.file):
            continue
        if is_folder(model.model):
            fetch_model(model.model, model.file)  # says what the folder lacks
        if not insist and mark.exists() and 0 <= time.time() - mark.stat().st_mtime < RETRY_SECONDS:
            raise ModelError(f"The model {model.model} is not on this machine. {CURE}")
        try:
            fetch_model(model.model, model.file, on_start)
        except ModelError:
            with suppress(OSError):
                mark.touch(mode=0o600)
            raise
    mark.unlink(missing_ok=True)
