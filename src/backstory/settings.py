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


class OnnxModel(Section):
    model: str
    """A Hugging Face repository or a folder."""
    file: str = "onnx/model_quantized.onnx"


class Embedding(OnnxModel):
    model: str = "Xenova/all-MiniLM-L6-v2"
    pooling: Literal["mean", "first"] = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""
    url: str | None = None
    """An OpenAI-compatible endpoint. `model` is then its name there."""
    key_variable: str | None = None
    """The environment variable that holds the endpoint's key."""


class Settings(Section):
    ignore: tuple[str, ...] = ()
    """Folders, or glob patterns, whose sessions are never captured."""
    commits: bool = True
    """Whether the commit messages of the repositories that sessions ran in are history too."""
    brief_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1200
    idle_seconds: Annotated[float, Field(gt=0)] = 1800
    embedding: Embedding = Embedding()
    reranker: OnnxModel | None = None

    @property
    def local_models(self) -> list[OnnxModel]:
        return [model for model in (None if self.embedding.url else self.embedding, self.reranker) if model]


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
