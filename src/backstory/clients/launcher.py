"""The commands by which clients start Backstory, and how to know them again in a config."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Self

from backstory.home import data_folder, expanded
from backstory.model.errors import InputError

CACHE_VARIABLES = ("HF_HOME", "XDG_CACHE_HOME")

# -P keeps a project's own `backstory` folder from being imported in our place.
AS_MODULE = ("-P", "-m", "backstory")
_POWERSHELL = re.compile(r'powershell -NoProfile -Command "& (.*); exit 0"')


@dataclass(frozen=True)
class Launcher:
    program: tuple[str, ...]
    home: str | None = None
    """The data folder, where it is not the default. An argument, because clients strip the environment."""
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def current(cls) -> Self:
        name = "backstory.exe" if sys.platform == "win32" else "backstory"
        scripts = [Path(sys.executable).with_name(name), Path(sysconfig.get_path("scripts"), name)]
        program = next(((str(path),) for path in scripts if path.is_file()), (sys.executable, *AS_MODULE))
        moved = os.environ.get("BACKSTORY_HOME") or os.environ.get("XDG_DATA_HOME")
        caches = {name: os.environ[name] for name in CACHE_VARIABLES if os.environ.get(name)}
        env = {name: str(Path(expanded(folder)).absolute()) for name, folder in caches.items()}
        return cls(program, data_folder() if moved else None, env)

    def words(self, *arguments: str) -> list[str]:
        return [*self.program, *arguments, *(["--home", self.home] if self.home else [])]

    def hook_line(self, client: str, platform: str) -> str:
        """Return a shell command that runs the hook, and blocks nothing once the program is gone."""
        words = self.words("hook", client)
        if platform == "win32":
            return _windows_line(words)
        if self.env:
            # Not the `env` program, which would take a path that holds "=" for one more variable.
            settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.env.items())
            return f"{settings} {shlex.join(words)} || true"
        return f"{shlex.join(words)} || true"


ANY_LAUNCHER = Launcher(("backstory",))
"""For finding our entries in a client's files, which are known by their shape."""


def _windows_line(words: list[str]) -> str:
    # Git Bash, cmd or PowerShell may run this, and they share no quoting, so bare words are best.
    # None of them exits with the blocking code 2 for a missing program.
    words = [word.replace("\\", "/") for word in words]
    if all(re.fullmatch(r"[\w:/.~-]+", word) for word in words):
        return " ".join(words)
    for word in words:
        if re.search(r'[$`%"]', word):
            raise InputError(
                f'Windows shells disagree on the $, `, % or " in {word}. Move it and run setup again.'
            )
    quoted = " ".join("'" + word.replace("'", "''") + "'" for word in words)
    return f'powershell -NoProfile -Command "& {quoted}; exit 0"'


def program_of(words: Sequence[object], *arguments: str) -> str | None:
    """Return the program, if `words` run Backstory with `arguments` and do nothing else."""
    if not words or not isinstance(program := words[0], str):
        return None
    rest = tuple(words[1:])
    if rest[: len(AS_MODULE)] == AS_MODULE:
        rest = rest[len(AS_MODULE) :]
    elif PureWindowsPath(program).name.lower() not in ("backstory", "backstory.exe"):
        return None
    if rest[-2:-1] == ("--home",):
        rest = rest[:-2]
    return program if rest == arguments else None


def home_in(words: list[str]) -> str | None:
    """Return the data folder that a launcher's words name."""
    return words[-1] if words[-2:-1] == ["--home"] else None


def program_of_hook(line: object, client: str) -> str | None:
    if not isinstance(line, str):
        return None
    if wrapped := _POWERSHELL.fullmatch(line):
        words = [word.replace("''", "'") for word in re.findall(r"'((?:[^']|'')*)'", wrapped[1])]
    else:
        try:
            words = shlex.split(line.removesuffix(" || true"))
        except ValueError:
            return None
    while words and words[0].partition("=")[0] in CACHE_VARIABLES:
        del words[0]
    return program_of(words, "hook", client)
