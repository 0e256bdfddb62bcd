"""What the programs are started with. tests/real_clients/test_dreaming.py shows that they obey it."""

import shlex
import sys

import pytest

from backstory.dream.language import NoAnswer, programs
from backstory.dream.language.provider import Request
from backstory.settings import LanguageModel


@pytest.fixture
def started(monkeypatch):
    def started(kind, provider):
        commands = []
        monkeypatch.setattr(programs, "run_child", lambda words, *_: commands.append(words) or ("[]", ""))
        with pytest.raises(NoAnswer):
            program = kind(LanguageModel(provider=provider, program=sys.executable))
            program.complete(Request("Count.", "three", {}), lambda: False)
        return f"{shlex.join(commands[-1])} "

    return started


def test_claude_code_runs_without_hooks_tools_or_a_transcript(started):
    command = started(programs.ClaudeCode, "claude-code")
    for words in ("--safe-mode", "--tools ''", "--strict-mcp-config", "--no-session-persistence"):
        assert f" {words} " in command


def test_codex_runs_without_hooks_tools_or_a_transcript(started):
    command = started(programs.Codex, "codex")
    for words in ("features.hooks=false", "features.shell_tool=false", "--ephemeral"):
        assert f"{words} " in command
