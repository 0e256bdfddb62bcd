"""What `backstory setup` does for Hermes Agent and OpenClaw, and that their history is found.

Neither needs code of yours. This tries it in a throwaway home folder, so neither need be installed.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SESSION = [
    {"type": "session", "id": "first", "timestamp": "2026-03-02T10:00:00Z", "cwd": "/shop"},
    {
        "type": "message",
        "id": "1",
        "timestamp": "2026-03-02T10:00:05Z",
        "message": {"role": "user", "content": [{"type": "text", "text": "Our servers are in Frankfurt"}]},
    },
]

with tempfile.TemporaryDirectory() as home:
    hermes, openclaw = Path(home, ".hermes"), Path(home, ".openclaw")
    hermes.mkdir()
    (hermes / "config.yaml").touch()
    transcript = openclaw / "agents/main/sessions/first.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text("".join(json.dumps(record) + "\n" for record in SESSION), encoding="utf-8")

    kept = {name: value for name, value in os.environ.items() if not name.startswith("BACKSTORY_")}
    places = {"HOME": home, "HERMES_HOME": hermes, "OPENCLAW_STATE_DIR": openclaw}
    env = kept | places | {"BACKSTORY_HOME": Path(home, "backstory")}

    def backstory(*words: str | Path) -> str:
        return subprocess.check_output([sys.executable, "-m", "backstory", *words], env=env, encoding="utf-8")

    plan = backstory("setup", "--dry-run")
    backstory("ingest", "--words-only", transcript)
    hits = backstory("search", "where are the servers?")
    backstory("stop")

print(plan, hits, sep="\n")
assert "Hermes" in plan and "OpenClaw" in plan and "Frankfurt" in hits
