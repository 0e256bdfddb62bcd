"""Every program in examples/ runs as it is, with no API key."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
# Their frameworks take seconds to import, and other tests have done that in this process.
RECALLING = ("adk_agent", "langgraph_agent", "memory_tool", "openai_agents_agent")
# test_mem0.py runs this one against a server that is up already.
SLOW = {"mem0_client": pytest.mark.thorough}


@pytest.mark.parametrize(
    "file", [pytest.param(file, marks=SLOW.get(file.stem, ()), id=file.stem) for file in EXAMPLES]
)
def test_the_example_runs(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    if file.stem in RECALLING:
        runpy.run_path(str(file), run_name="__main__")
        assert "Frankfurt" in capsys.readouterr().out.splitlines()[-1]
    else:
        ran = subprocess.run([sys.executable, file], capture_output=True, encoding="utf-8", check=False)
        assert ran.returncode == 0 and ran.stdout.strip(), ran.stderr
