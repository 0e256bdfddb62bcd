"""Find a model's files in a folder or in the Hugging Face cache, and fetch them when asked to."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from backstory.home import expanded
from backstory.model.errors import ModelError

TOKENIZER = "tokenizer.json"
PROBE_SECONDS = 5


CURE = "Run `backstory ingest` when online, or name a folder that holds it in settings.toml."


@dataclass(frozen=True, slots=True)
class ModelFiles:
    network: Path
    tokenizer: Path

    def fingerprint(self) -> str:
        """A name says too little: a folder or a repository can come to hold another model."""
        with self.network.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def find_model(model: str, file: str) -> ModelFiles | None:
    """Never opens a connection."""
    if is_folder(model):
        folder = Path(expanded(model))
        network = next((path for path in (folder / file, folder / Path(file).name) if path.is_file()), None)
        return ModelFiles(network, folder / TOKENIZER) if network and (folder / TOKENIZER).is_file() else None
    _silence_telemetry()
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(model, name) for name in (file, TOKENIZER)]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return ModelFiles(*paths) if len(paths) == 2 else None


def fetch_model(model: str, file: str, on_start: Callable[[str], None] = lambda _: None) -> ModelFiles:
    """Download what is missing, with a progress bar on stderr."""
    if found := find_model(model, file):
        return found
    if is_folder(model):
        raise ModelError(f"The model folder {model} must hold {file} and {TOKENIZER}.")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # Offline, a download would try six times more and wait up to a minute each time.
        get_hf_file_metadata(hf_hub_url(model, file), timeout=PROBE_SECONDS)
        on_start(model)
        return ModelFiles(*(Path(hf_hub_download(model, name)) for name in (file, TOKENIZER)))
    except Exception as error:  # the hub raises its own errors, its HTTP library's and the disk's
        raise ModelError(
            f"The model {model} could not be fetched ({type(error).__name__}). {CURE}"
        ) from error


def is_folder(model: str) -> bool:
    return model.startswith(("~", ".")) or Path(model).is_absolute()


def _silence_telemetry() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
