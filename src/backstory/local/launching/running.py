"""Run a planned client on this terminal, and clear its files away when it ends."""

import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from backstory.local.launching.planning import Launch

# The terminal sends its keys' signals to the client too. Others reach only this process.
_FROM_THE_TERMINAL, _PASSED_ON = ("SIGINT", "SIGQUIT"), ("SIGTERM", "SIGHUP")


def run(launch: Launch) -> int:
    """Return the client's exit status, as a shell would give it."""
    changed = {**os.environ, **launch.variables, "PWD": str(launch.folder)}
    env = {name: value for name, value in changed.items() if value is not None}
    with ExitStack() as afterwards:
        for path, text in launch.files.items():
            if path.parent == launch.scratch:
                launch.scratch.mkdir(mode=0o700)
                afterwards.callback(_remove_if_empty, launch.scratch)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600, exist_ok=False)
            afterwards.callback(path.unlink, missing_ok=True)
            path.write_text(text, encoding="utf-8")
        client = subprocess.Popen(launch.arguments, cwd=launch.folder, env=env)

        def on_signal(number: int, _frame: object) -> None:
            if signal.Signals(number).name in _PASSED_ON:
                client.send_signal(number)

        for name in (*_FROM_THE_TERMINAL, *_PASSED_ON):
            if number := getattr(signal, name, None):
                afterwards.callback(signal.signal, number, signal.signal(number, on_signal))
        status = client.wait()
    return 128 - status if status < 0 else status


def _remove_if_empty(folder: Path) -> None:
    """Gemini CLI gets it as a folder to work in, and what an agent saves there is not ours to delete."""
    with suppress(OSError):
        folder.rmdir()
