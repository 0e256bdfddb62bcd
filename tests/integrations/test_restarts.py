"""Each example's agent is killed in the middle of a run, which another process then finishes."""

import json
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from backstory.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FACT = "Our staging database runs in Frankfurt."
DOOMED = f"""
import os, runpy, signal, sys
from backstory import Memory

ask, memory = runpy.run_path(sys.argv[1])["ask"], Memory.open()
ask(memory, "monday", {FACT!r})
ask(memory, "tuesday", "Where is staging hosted?", model=lambda _: os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.parametrize("framework", ["langgraph", "adk", "openai_agents"])
def test_a_killed_agent_resumes_and_recalls_an_earlier_run(opened, framework, capsys, monkeypatch):
    file = str(EXAMPLES / f"{framework}_agent.py")
    killed = subprocess.run([sys.executable, "-c", DOOMED, file], capture_output=True, text=True, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    # The question is not asked again, so only the saved state can supply it.
    assert "Frankfurt" in runpy.run_path(file)["ask"](opened, "tuesday")

    assert [turn.speaker for turn in opened.show("tuesday").turns] == ["user", "assistant"]
    monkeypatch.setattr("backstory.local.resident.start_resident", lambda: None)  # it would only cost time
    with pytest.raises(SystemExit):
        main(["search", "where does the staging database run", "--json"])
    assert FACT in [hit["text"] for hit in json.loads(capsys.readouterr().out)]
