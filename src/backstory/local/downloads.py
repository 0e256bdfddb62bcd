"""Fetch the models for a command that a person is waiting on, and fail fast when offline."""

import os
import sys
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
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    mark = folder / FAILURE_MARK
    for model in load_settings(folder).local_models:
        if find_model(model.model, model.file):
            continue
        if not (model.model.startswith(("~", ".")) or Path(model.model).is_absolute()):
            if not insist and mark.exists() and 0 <= time.time() - mark.stat().st_mtime < RETRY_SECONDS:
                raise ModelError(f"The model {model.model} is not on this machine. {_CURE}")
            _probe(model, mark)
            on_start(model.model)
        fetch_model(model.model, model.file)
    mark.unlink(missing_ok=True)


def _probe(model: OnnxModel, mark: Path) -> None:
    """Ask once. A download retries a dead connection for 23 seconds, and a silent one for six minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(model.model, model.file), timeout=PROBE_SECONDS)
    except Exception as error:  # the hub raises its own errors and its HTTP library's
        with suppress(OSError):
            mark.touch(mode=0o600)
        reason = type(error).__name__
        raise ModelError(f"The model {model.model} could not be fetched ({reason}). {_CURE}") from error
