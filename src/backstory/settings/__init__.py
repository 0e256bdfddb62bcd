"""The user's settings: `settings.toml` in the data folder."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from backstory.home import data_folder, expanded
from backstory.model.errors import InputError
from backstory.model.locations import PRIVATE as PRIVATE
from backstory.model.locations import STORE_NAME, Location, label_of, store_in, with_store
from backstory.model.toml_faults import load_toml
from backstory.model.validation import complaint
from backstory.settings.dreaming import Dreaming
from backstory.settings.language_model import LanguageModel
from backstory.settings.section import Section
from backstory.settings.serving import Serving
from backstory.settings.sources import Source

FILE_NAME = "settings.toml"
MAX_BYTES = 10**6
DATABASE_VARIABLE = "BACKSTORY_DATABASE"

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


def _of_a_store(url: str) -> str:
    store_in(url)
    return url


def _of_a_database(url: str) -> str:
    if store_in(url) != PRIVATE:
        raise InputError("this holds every store, each under its own name, so it takes no `store=`")
    return url


class StoreSettings(Section):
    path: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """Its folder, by default `stores/NAME` in the data folder."""
    database: Annotated[str, AfterValidator(_of_a_store)] | None = Field(default=None, repr=False)
    """The URL of its own PostgreSQL database, in which `?store=` may give it another name."""
    folders: tuple[Annotated[str, Field(pattern=r"^\s*[^\s\x00][^\x00]*$")], ...] = ()
    """Folders, or glob patterns, whose sessions go to it."""
    attach: tuple[str, ...] = ()
    """Other stores that a search in this one also reads."""
    read_only: bool = False
    url: Annotated[str, Field(pattern=r"^https?://[^\s@?]+$")] | None = None
    """The server that keeps it. `backstory connect` sets this, and saves the key elsewhere."""
    served_as: Annotated[str, Field(pattern=STORE_NAME)] | None = None
    """Its name on that server, by default the key's first."""


class Settings(Section):
    database: Annotated[str, AfterValidator(_of_a_database)] | None = Field(default=None, repr=False)
    """The URL of the PostgreSQL database for every store that names no `path` or `database` of its own."""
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
    stores: dict[Annotated[str, Field(pattern=STORE_NAME)], StoreSettings] = Field(default_factory=dict)
    sources: dict[Annotated[str, Field(pattern=STORE_NAME)], Source] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _stores_are_clear(self) -> Self:
        if self.store(PRIVATE).path or self.store(PRIVATE).read_only:
            raise ValueError("the private store is the data folder, and takes no `path` or `read_only`")
        mapped: dict[str, str] = {}
        for name, store in self.stores.items():
            if store.url and (name == PRIVATE or store.path or store.database):
                raise ValueError(
                    f"stores.{name} is private, or has a `path` or `database`, so it takes no `url`"
                )
            if unknown := set(store.attach) - set(self.store_names):
                raise ValueError(f"stores.{name}.attach names {min(unknown)!r}, and there is no such store")
            for folder in store.folders:
                if (first := mapped.setdefault(_spelled(folder), name)) != name:
                    raise ValueError(f"the folder {folder!r} is mapped to both {first} and {name}")
        return self

    @model_validator(mode="after")
    def _sources_are_clear(self) -> Self:
        for name, source in self.sources.items():
            if name in self.store_names:
                raise ValueError(f"sources.{name} has the name of a store, and hits are labelled by it")
            if unknown := set(source.stores) - set(self.store_names):
                raise ValueError(f"sources.{name}.stores names {min(unknown)!r}, and there is no such store")
        return self

    @property
    def store_names(self) -> list[str]:
        return list(dict.fromkeys([PRIVATE, *self.stores]))

    def store(self, name: str) -> StoreSettings:
        return self.stores.get(name) or StoreSettings()

    def store_folder(self, data: Path, name: str) -> Path:
        path = "" if name == PRIVATE else self.store(name).path or f"stores/{name}"
        return data / expanded(path)

    def server_folder(self, data: Path, name: str) -> Path:
        """Where this machine keeps its key to a server's store, and its record of what it sent."""
        return self.store_folder(data, name) / "server"

    def store_location(self, data: Path, name: str) -> Location:
        """Where the store of any valid name lies, whether the settings list it or not."""
        if not re.fullmatch(STORE_NAME, name):
            raise InputError("A store's name is at most 60 letters, digits, dashes and underscores.")
        store = self.store(name)
        if store.database:
            return with_store(store.database, store_in(store.database, name))
        if self.database and not store.path:
            return with_store(self.database, name)
        return self.store_folder(data, name)

    def attached_to(self, name: str) -> list[str]:
        return [other for other in dict.fromkeys(self.store(name).attach) if other != name]

    @property
    def local_models(self) -> list[OnnxModel]:
        return [model for model in (None if self.embedding.url else self.embedding, self.reranker) if model]


def _spelled(path: str | Path) -> str:
    return os.path.realpath(expanded(path)).casefold()


def load_settings(folder: Path) -> Settings:
    path = folder / FILE_NAME
    settings = _read(path)
    # Another folder, such as a demo's, must not become the team's store because of a variable.
    if (url := os.environ.get(DATABASE_VARIABLE)) and _spelled(folder) == _spelled(data_folder()):
        try:
            settings = settings.model_copy(update={"database": _of_a_database(url)})
        except InputError as error:
            raise InputError(f"{DATABASE_VARIABLE}: {error}. Correct or unset that variable.") from None
    taken: dict[str, str] = {}
    for name in settings.store_names:
        if (first := taken.setdefault(_spelled(settings.store_folder(folder, name)), name)) != name:
            raise InputError(
                f"{path}: the stores {first} and {name} are one folder. Give each its own `path`."
            )
        if (first := taken.setdefault(label_of(settings.store_location(folder, name)), name)) != name:
            raise InputError(f"{path}: the stores {first} and {name} are one. Give each its own `?store=`.")
    return settings


def _read(path: Path) -> Settings:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"It is over the limit of {MAX_BYTES // 10**6} MB")
        return Settings.model_validate(load_toml(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except ValidationError as error:
        raise InputError(f"{path}: {complaint(error)}. Correct or remove that setting.") from None
    except (ValueError, OSError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 TOML: {error}. Correct or remove it.") from None
