"""Fetch the models for a command that a person is waiting on, and fail fast when offline."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from backstory.model.errors import ModelError
from backstory.recall.model_files import fetch_model, find_model
from backstory.settings import OnnxModel, load_settings

PROBE_SECONDS = 3
RETRY_SECONDS = 600
FAILURE_MARK = "model-fetch-failed"

_CURE = "Run `backstory ingest` when online, or name a folder that holds it in settings.toml."


def fetch_models(folder: Path, *, insist: bool, on_start: Callable[[str], None]) -> None:
    """Fetch what is missing. After a failure, only a caller that insists tries again soon."""
    mark = folder / FAILURE_MARK
    for model in load_settings(folder).local_models:
        if find_model(model.model, model.file):
            continue
        if model.model.startswith(("~", ".")) or Path(model.model).is_absolute():
            fetch_model(model.model, model.file)  # says what the folder lacks
        if not insist and mark.exists() and 0 <= time.time() - mark.stat().st_mtime < RETRY_SECONDS:
            raise ModelError(f"The model {model.model} is not on this machine. {_CURE}")
        try:
            _probe(model)
            on_start(model.model)
            fetch_model(model.model, model.file)
        except ModelError:
            with suppress(OSError):
                mark.touch(mode=0o600)
            raise
    mark.unlink(missing_ok=True)


def _probe(model: OnnxModel) -> None:
    """Ask once. A download would try six times more, waiting up to a minute each time."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        get_hf_file_metadata(hf_hub_url(model.model, model.file), timeout=PROBE_SECONDS)
    except Exception as error:  # the hub raises its own errors and its HTTP library's
        reason = type(error).__name__
        raise ModelError(f"The model {model.model} could not be fetched ({reason}). {_CURE}") from error
