"""Why hooks and background work failed, kept for `doctor`. A hook at its deadline imports this."""
# ruff: noqa: PTH103, PTH105, PTH118, PTH120

import os
import time

from backstory.home import data_folder
from backstory.model.errors import BackstoryError

LOG_BYTES = 64 * 1024
_LONGEST_REASON = 600


def log_files() -> tuple[str, str]:
    """The older and the current one."""
    current = os.path.join(data_folder(), "hooks.log")
    return f"{current}.1", current


def log_error(client: str, error: BaseException) -> None:
    # Any other error's message may quote a prompt or a transcript.
    if isinstance(error, BackstoryError | OSError):
        from backstory.model.redaction import redact

        log_failure(client, redact(str(error)[: 10 * _LONGEST_REASON]))
    else:
        log_failure(client, unexpected(error))


def unexpected(error: BaseException) -> str:
    """Name a fault of ours by its kind and its place."""
    place, step = "", error.__traceback__
    while step:
        if (module := step.tb_frame.f_globals.get("__name__", "")).startswith("backstory"):
            place = f" in {module}, line {step.tb_lineno}"
        step = step.tb_next
    return f"Unexpected {type(error).__name__}{place}. Please report it."


def log_failure(client: str, why: str) -> None:
    """`why` must be our own words, or redacted."""
    fields = (f"{time.time():.3f}", client[:40], why[:_LONGEST_REASON])
    line = "\t".join("".join(c if c.isprintable() else " " for c in field) for field in fields)
    older, current = log_files()
    try:
        os.makedirs(os.path.dirname(current), mode=0o700, exist_ok=True)
        with open(current, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            log.write(f"{line}\n".encode())
            size = log.tell()
        if size > LOG_BYTES:
            os.replace(current, older)
    except OSError:
        pass  # there is nowhere else to say it
