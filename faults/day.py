"""A person's day with the real program, in a home folder with spaces, quotes and accents.

`python -m faults.day FOLDER [--short] [NAME=VALUE...]` gives those variables to every process.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from backstory.cli.group import COMMANDS
from faults import expect
from tests.clients.transcripts import claude, jsonl

# Windows allows no " in a name, and setup refuses a $ there.
HOME = "Zoë O'Brien (né)" if sys.platform == "win32" else 'Zoë "O\'Brien" $HOME (né)'
PROMPT = "Why does the crème brûlée invoice export drop rows? 請求書 → 🍐"
REPLY = "The crème brûlée invoice export drops rows because the cursor skips equal timestamps."
NOTE = "Café orders ship on Fridays"
WIDE = "梨 → 🍐"
_PROGRAM = [sys.executable, "-P", "-m", "backstory"]
_INHERITED = (
    "PATH",
    "PYTHONPATH",
    "HF_HOME",
    "XDG_CACHE_HOME",
    "OPENBLAS_NUM_THREADS",
    "SYSTEMROOT",
    *("COMSPEC", "PATHEXT", "TEMP", "USERNAME"),
)
_PATIENCE = 120


class Day:
    def __init__(self, folder: Path, variables: dict[str, str]) -> None:
        self.home, self.used, self.ports = folder / HOME, set(), []
        self.shop = self.home / "my café"
        self.shop.mkdir(parents=True)
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        self.env |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.home))
        self.env |= {"BACKSTORY_HOME": str(self.home / "my data")} | variables
        self.keyboard = variables.get("LC_ALL", "").partition(".")[2] or None

    def start(self, command: list[str | bytes] | str, **options: object) -> subprocess.Popen[bytes]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.shop, env=self.env, **pipes, **options)

    def run(self, *words: str | Path, stdin: str = "", shows: str = "", codes: tuple[int, ...] = (0,)) -> str:
        """Text is typed in the locale's encoding. A path is as it is on the disk."""
        self.used.add(words[0])
        typed = [w.encode(self.keyboard) if self.keyboard and isinstance(w, str) else str(w) for w in words]
        with self.start([*_PROGRAM, *typed]) as process:
            out, errors = (printed.decode() for printed in process.communicate(stdin.encode(), _PATIENCE))
        fine = process.returncode in codes and shows in out + errors and "Unexpected" not in errors
        expect(fine, f"{words} ended with {process.returncode}, and was to show {shows!r}:\n{out}{errors}")
        return out

    def ask(self, *words: str | Path, **options: object):
        return json.loads(self.run(*words, "--json", **options))

    def hook(self, event: str, session: str, **fields: object) -> str:
        """Run the line that setup wrote, in a shell, as the client does."""
        self.used.add("hook")
        line = json.loads((self.home / ".claude/settings.json").read_bytes())["hooks"][event][0]["hooks"][0]
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.shop)} | fields
        with self.start(line["command"], shell=True) as process:
            out, errors = process.communicate(json.dumps(payload, ensure_ascii=False).encode(), _PATIENCE)
        expect((process.returncode, errors) == (0, b""), f"The hook complained: {errors!r}")
        return json.loads(out)["hookSpecificOutput"]["additionalContext"] if out else ""

    def tools(self, *calls: tuple[str, dict[str, str]]) -> list[str]:
        """Call the server that setup wrote down."""
        self.used.add("mcp")
        entry = json.loads((self.home / ".claude.json").read_bytes())["mcpServers"]["backstory"]
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "é", "version": "1"},
        }
        requests = [
            {"id": 0, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
        ]
        for number, (name, arguments) in enumerate(calls, 1):
            requests += [
                {"id": number, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            ]
        replies = []
        with self.start([entry["command"], *entry["args"]]) as server:
            for request in requests:
                server.stdin.write(
                    json.dumps({"jsonrpc": "2.0"} | request, ensure_ascii=False).encode() + b"\n"
                )
                server.stdin.flush()
                replies += [json.loads(server.stdout.readline())["result"]] if "id" in request else []
        return [reply["content"][0]["text"] for reply in replies[1:]]

    @contextmanager
    def serving(self, command: str, page: str, *more: str) -> Iterator[str]:
        self.used.add(command)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.ports.append(port := free.getsockname()[1])
        with self.start([*_PROGRAM, command, "--port", str(port), *more]) as server:
            try:
                eventually(lambda: _answers(port, page), f"`{command}` never answered")
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()

    def transcript(self, session: str, prompt: str, reply: str) -> Path:
        path = self.home / ".claude/projects/shop" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        records = claude(("user", prompt), ("assistant", reply), sessionId=session, cwd=str(self.shop))
        path.write_bytes(jsonl(record | {"uuid": session + record["uuid"]} for record in records))
        return path


def _answers(port: int, page: str) -> bool:
    link = HTTPConnection("127.0.0.1", port, timeout=_PATIENCE)
    try:
        link.request("GET", page)
        return link.getresponse().status < 500
    except ConnectionError:
        return False
    finally:
        link.close()


def eventually(holds: Callable[[], object], otherwise: str) -> None:
    """On a busy machine a hook may rightly give up at its deadline."""
    deadline = time.monotonic() + _PATIENCE
    while not holds():
        expect(time.monotonic() < deadline, otherwise)
        time.sleep(0.5)


def main_path(day: Day) -> None:
    """From setup through hooks, the resident, MCP and the vault."""
    (day.shop / "menü.py").write_text('def crème():\n    """梨"""\n', encoding="utf-8")
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Zoë", "-c", "user.email=z@example.com", "commit", "-mé"],
    ):
        subprocess.run(
            [shutil.which("git"), *words], cwd=day.shop, env=day.env, check=True, capture_output=True
        )
    day.transcript("old", PROMPT, REPLY)
    day.run("setup", "--yes")
    later = str(day.transcript("later", "Rename the soufflé module", f"It is now {WIDE}"))
    day.hook("Stop", "later", transcript_path=later)
    saved, found = day.tools(("remember", {"text": f"{NOTE} {WIDE}"}), ("search", {"query": "請求書"}))
    expect(PROMPT in found, f"MCP garbled or lost the text: {saved} {found}")
    eventually(lambda: WIDE in day.hook("SessionStart", f"new-{time.time()}"), "No brief had the text")
    day.run("vault", "sync", vault := day.home / "my “notes”")
    [page] = (
        path for path in vault.rglob("*.md") if path.name != "index.md" and NOTE.encode() in path.read_bytes()
    )
    page.write_bytes(page.read_bytes().replace(b"Fridays", "Mondays, s'il vous plaît".encode()))
    day.run("vault", "sync", vault)
    day.run("search", "café orders", shows=f"plaît {WIDE}")


def other_commands(day: Day) -> None:
    eventually(lambda: "soufflé" in day.run("sessions"), "The hook captured nothing")
    asking = "The crème brûlée invoice export drops rows, why?"
    eventually(lambda: REPLY in day.hook("UserPromptSubmit", f"p-{time.time()}", prompt=asking), "No recall")
    note = day.ask("remember", "Deploy crêpes on Tuesdays", "--kind", "decision")["id"]
    turn = day.ask("search", asking, "--kind", "turn")[0]["id"]
    day.run("edit", note, "-", stdin=f"Deploy crêpes {WIDE}")
    for words in (["show", note], ["history", note], ["diff", note], ["notes"], ["brief"]):
        day.run(*words, shows=WIDE)
    day.run("show", turn, shows="crème brûlée")
    day.run("suggest", asking, shows="crème brûlée")
    day.run("tasks", "add", "Réchauffer", shows="Réchauffer")
    day.run("run", "--name", "tâche", "--", Path(sys.executable), "-c", "print(1)")
    day.run("map", shows="menü.py")
    day.run("why", Path("menü.py"), shows="é")
    day.run("projects", shows="my café")
    (day.home / "décisions.md").write_text(f"# Plums\n\nNo plums {WIDE}\n", encoding="utf-8")
    (day.home / "q.jsonl").write_bytes(jsonl([{"text": PROMPT, "evidence": [turn]}]))
    for words in (
        *(["outcome", note, "worked"], ["mute", note], ["archive", note], ["restore", note]),
        *(["wrap-up", "--done", "Brûlé"], ["dream", "--apply"], ["touches", Path("menü.py")]),
        *(["import", day.home / "décisions.md"], ["eval", day.home / "q.jsonl"], ["completion", "bash"]),
        *(["export", day.home / "tout é.jsonl"], ["import", day.home / "tout é.jsonl"]),
        *(["backup", day.home / "sauvé.db"], ["copy", day.home / "copié"]),
        *([name] for name in ("ingest", "review", "pause", "unpause", "themes", "skills", "init", "stores")),
        *([name] for name in ("sources", "last", "status", "demo", "audit")),
    ):
        day.run(*words)
    # They end with 1 where the client is not installed.
    day.run("doctor", codes=(0, 1), shows="my data")
    day.run("launch", "claude-code", "--dry-run", "--prompt", "é", codes=(0, 1))
    day.run("resume", "old", "--dry-run", codes=(0, 1))
    with day.serving("ui", "/ui/", "--no-open"):
        pass
    key = day.ask("keys", "create", "zoe", "--store", "team")["key"]
    with day.serving("serve", "/health") as url:
        day.run("connect", url, "--key", "-", "--name", "ours", stdin=key)
        day.run("share", note, "--yes")
        day.run("disconnect", "ours")
    day.run("forget", note, "--yes")
    day.run("setup", "--undo", "--yes")
    expect(
        b"backstory" not in b"".join(map(Path.read_bytes, day.home.glob(".claude/*.json"))), "Undo left hooks"
    )


def live(folder: Path, variables: dict[str, str], *, short: bool = False) -> Day:
    day = Day(folder, variables)
    try:
        main_path(day)
        if not short:
            other_commands(day)
    finally:
        day.run("stop")
    expect(short or day.used == set(COMMANDS), f"Add these commands to the day: {set(COMMANDS) - day.used}")
    log = day.home / "my data/hooks.log"
    failures = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
    expect(all("gave up after" in line for line in failures), f"Hooks failed: {failures}")
    return day


if __name__ == "__main__":
    given = dict(word.split("=", 1) for word in sys.argv[2:] if "=" in word)
    lived = live(Path(sys.argv[1]), given, short="--short" in sys.argv)
    json.dump({"commands": len(lived.used), "ports": lived.ports}, sys.stdout)
