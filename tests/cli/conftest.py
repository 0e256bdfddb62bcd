import io
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from backstory.cli import main
from backstory.local.resident import stop_resident


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def bare_machine(home, tmp_path, monkeypatch):
    """No client on the PATH, a working folder outside any repository, and no resident afterwards."""
    programs = home / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
    yield
    stop_resident()


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"))
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return Ran(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def no_resident(monkeypatch):
    """Commands work in this process, as where no resident can be started. Starting one takes seconds."""

    def refuse():
        raise OSError

    monkeypatch.setattr("backstory.local.resident.spawn_resident", refuse)


@pytest.fixture
def repository(tmp_path):
    def make(name, remote=None):
        folder = tmp_path / name
        subprocess.run(["git", "init", "-q", folder], check=True)
        remote = remote or f"https://git.example/team/{folder.name}"
        subprocess.run(["git", "-C", folder, "remote", "add", "origin", remote], check=True)
        return folder

    return make


@pytest.fixture
def claude_session(home):
    """Write a Claude Code transcript in which a person and the agent take turns."""

    def write(*texts, id="7c1f0a52-aaaa-4bbb-8ccc-000000000001", folder="/code/shop"):
        path = home / ".claude/projects/shop" / f"{id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        records = [
            {
                "type": (role := "assistant" if n % 2 else "user"),
                "uuid": f"{id}-{n}",
                "sessionId": id,
                "cwd": folder,
                "timestamp": f"2026-03-02T10:{n:02}:00Z",
                "message": {"role": role, "content": [{"type": "text", "text": text}]},
            }
            for n, text in enumerate(texts)
        ]
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        return path

    return write
