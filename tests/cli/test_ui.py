import signal
import subprocess
import sys

import httpx2
import pytest

from backstory.model.errors import InputError
from backstory.web.window import window_opener


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_it_prints_a_link_that_works_once_and_stops_on_ctrl_c():
    command = [sys.executable, "-m", "backstory", "ui", "--no-open"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    # A shell's background job ignores Ctrl-C, and its children would too.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, **pipes) as ui:
        signal.signal(signal.SIGINT, former)
        try:
            link = ui.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:")
            replies = [httpx2.get(link, follow_redirects=True, trust_env=False, timeout=60) for _ in range(2)]
            assert [reply.status_code for reply in replies] == [200, 401]
            ui.send_signal(signal.SIGINT)
            assert ui.wait(60) == 0
        finally:
            ui.kill()
        assert "Traceback" not in ui.stderr.read()


def test_a_window_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "webview", None)
    with pytest.raises(InputError, match=r"pywebview`.*pywebview\[qt\]"):
        window_opener()
