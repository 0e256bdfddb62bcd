"""The user's settings: `settings.toml` in the data folder."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backstory.model.errors import InputError
from backstory.model.validation import complaint

FILE_NAME = "settings.toml"

# A command may fetch a model, the resident uses what is on disk, and a hook on its own loads none.
ModelUse = Literal["fetch", "present", "none"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Embedding(Section):
    model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face repository, a folder, or with `url` the endpoint's name for its model."""
    file: str = "onnx/model_quantized.onnx"


class Settings(Section):
    ignore: tuple[str, ...] = ()
    """Folders, or glob patterns, whose sessions are never captured."""
    brief_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1200
    idle_seconds: Annotated[float, Field(gt=0)] = 1800
    embedding: Embedding = Embedding()


def load_settings(folder: Path) -> Settings:
    path = folder / FILE_NAME
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except ValidationError as error:
        raise InputError(f"{path}: {complaint(error)}. Correct or remove that setting.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 TOML: {error}. Correct or remove it.") from None
