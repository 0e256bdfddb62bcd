"""The web app as a desktop window."""

import logging
import os
import sys
from collections.abc import Callable

from backstory.model.errors import InputError
from backstory.model.extras import extra_command, install_command

_WITHOUT = "`backstory ui` without --window opens it in your browser."
_LINUX = (
    f"On Linux it also needs Qt, from `{install_command('pywebview[qt]')}`, or GTK with WebKit and PyGObject."
)


def window_opener() -> Callable[[str], None]:
    """Refuse now what can be known to fail. The function shows a link, and returns when the window closes."""
    try:
        import webview
    except ImportError:
        raise InputError(
            f"A window needs pywebview: run `{extra_command('window')}`. {_LINUX} {_WITHOUT}"
        ) from None
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("There is no display to open a window on. `backstory ui --no-open` prints a link.")

    # It logs a traceback for each toolkit that it tries and does not find.
    logging.getLogger("pywebview").setLevel(logging.CRITICAL)

    def show(link: str) -> None:
        webview.settings["ALLOW_DOWNLOADS"] = True
        webview.create_window(
            "Backstory", link, width=1280, height=840, min_size=(380, 480), text_select=True
        )
        try:
            webview.start()
        except webview.WebViewException:
            raise InputError(f"pywebview found nothing to draw a window with. {_LINUX} {_WITHOUT}") from None

    return show
