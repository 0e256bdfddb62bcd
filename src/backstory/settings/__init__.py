"""The user's settings: `settings.toml` in the data folder."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from backstory.model.errors import InputError
from backstory.model.validation import complaint
from backstory.settings.dreaming import Dreaming
from backstory.settings.language_model import LanguageModel
from backstory.settings.section import Section
from backstory.settings.serving import Serving

FILE_NAME = "settings.toml"
PRIVATE = "private"

# A command may fetch a model, the resident uses what is on disk, and a hook on its own loads none.
ModelUse = Literal["fetch", "present", "none"]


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


class StoreSettings(Section):
    path: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """Its folder, by default `stores/NAME` in the data folder."""
    folders: tuple[Annotated[str, Field(pattern=r"^\s*[^\s\x00][^\x00]*$")], ...] = ()
    """Folders, or glob patterns, whose sessions go to it."""
    attach: tuple[str, ...] = ()
    """Other stores that a search in this one also reads."""
    read_only: bool = False


class Settings(Section):
    ignore: tuple[str, ...] = ()
    """Folders, or glob patterns, whose sessions are never captured."""
    commits: bool = True
    """Whether the commit messages of the repositories that sessions ran in are history too."""
    brief_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1200
    idle_seconds: Annotated[float, Field(gt=0)] = 1800
    embedding: Embedding = Embedding()
    reranker: OnnxModel | None = None
    dream: Dreaming = Dreaming()
    language_model: LanguageModel | None = None
    server: Serving = Serving()
    stores: dict[Annotated[str, Field(pattern=r"^\w[\w-]{0,59}$")], StoreSettings] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _stores_are_clear(self) -> Self:
        if self.store(PRIVATE).path or self.store(PRIVATE).read_only:
            raise ValueError("the private store is the data folder, and takes no `path` or `read_only`")
        mapped: dict[str, str] = {}
        for name, store in self.stores.items():
            if unknown := set(store.attach) - set(self.store_names):
                raise ValueError(f"stores.{name}.attach names {min(unknown)!r}, and there is no such store")
            for folder in store.folders:
                if (first := mapped.setdefault(_spelled(folder), name)) != name:
                    raise ValueError(f"the folder {folder!r} is mapped to both {first} and {name}")
        return self

    @property
    def store_names(self) -> list[str]:
        return list(dict.fromkeys([PRIVATE, *self.stores]))

    def store(self, name: str) -> StoreSettings:
        return self.stores.get(name) or StoreSettings()

    def store_folder(self, data: Path, name: str) -> Path:
        path = "" if name == PRIVATE else self.store(name).path or f"stores/{name}"
        return data / os.path.expanduser(path)  # noqa: PTH111 - pathlib raises on an unknown user

    def attached_to(self, name: str) -> list[str]:
        return [other for other in dict.fromkeys(self.store(name).attach) if other != name]

    @property
    def local_models(self) -> list[OnnxModel]:
        return [model for model in (None if self.embedding.url else self.embedding, self.reranker) if model]


def _spelled(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path)).casefold()  # noqa: PTH111


def load_settings(folder: Path) -> Settings:
    path = folder / FILE_NAME
    try:
        settings = Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except ValidationError as error:
        raise InputError(f"{path}: {complaint(error)}. Correct or remove that setting.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 TOML: {error}. Correct or remove it.") from None
    taken: dict[str, str] = {}
    for name in settings.store_names:
        if (first := taken.setdefault(_spelled(settings.store_folder(folder, name)), name)) != name:
            raise InputError(
                f"{path}: the stores {first} and {name} are one folder. Give each its own `path`."
            )
    return settings
