"""The `backstory` program. What clients start is dispatched here, ahead of every heavy import."""

import atexit
import gc
import os
import sys


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        _start_again_in_utf8()
    gc.set_threshold(50_000)  # at the default of 700, collecting is 3% of an ingest
    atexit.register(gc.freeze)  # Python's last collections would walk every module, only to end the process
    words, home = _without_home(sys.argv[1:])
    command = words[0] if words else None
    if command in ("hook", "mcp", "resident") and home:
        os.environ["BACKSTORY_HOME"] = os.path.abspath(os.path.expanduser(home))  # noqa: PTH100, PTH111
    if command == "hook":
        from backstory.hook import run_hook

        run_hook(words[1:])
    elif words == ["mcp", "--plugin"] and _setup_has_server():
        from backstory.local.idle_server import serve_nothing

        serve_nothing()
    elif words in (["mcp"], ["mcp", "--plugin"]):
        from backstory.mcp import serve_stdio

        serve_stdio()
    elif words in (["resident"], ["resident", "--sweep"]):
        from backstory.server import run_resident

        run_resident(sweep="--sweep" in words)
    else:
        from backstory.cli import main as command_line

        command_line()


def _start_again_in_utf8() -> None:
    """Clients write and pass paths as UTF-8. Read in another encoding, they would name other files."""
    words = [
        os.fsencode(word) if _is_exact(word) else word.encode(errors="surrogateescape")
        for word in sys.orig_argv[1:]
    ]
    os.execv(sys.executable, [os.fsencode(sys.executable), b"-X", b"utf8", *words])


def _is_exact(word: str) -> bool:
    """Whether its bytes are UTF-8 or a file's name, and not text that was typed in the locale's encoding."""
    given = os.fsencode(word)
    return given.decode(errors="replace").encode() == given or os.path.lexists(given)


def _setup_has_server() -> bool:
    from backstory.clients.base import Machine
    from backstory.clients.claude_code.plugin import setup_has_server

    return setup_has_server(Machine.current())


def _without_home(words: list[str]) -> tuple[list[str], str | None]:
    for index, word in enumerate(words):
        if word == "--home" and words[index + 1 :]:
            return words[:index] + words[index + 2 :], words[index + 1]
        if word.startswith("--home="):
            return words[:index] + words[index + 1 :], word.removeprefix("--home=")
    return words, None


if __name__ == "__main__":
    main()
