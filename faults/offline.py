"""Cut the network, run every command, and watch each process for a connection or a name lookup."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from backstory.recall.model_files import fetch_model
from backstory.settings import Settings
from faults import expect
from tests.real_clients.offline import ROOT, is_available, unshare

# Even an attempt to fetch a model stays on the namespace's own loopback, where it is seen like any other.
HUB_PORT = 9
_RAISE_LOOPBACK = (
    "import os, sys; from tests.real_clients.offline import raise_loopback; "
    "raise_loopback(); os.execvp(sys.argv[1], sys.argv[1:])"
)
_TRACE = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "--trace=connect,bind,sendto,sendmsg,sendmmsg"]


@dataclass(frozen=True)
class Seen:
    commands: int
    local_connections: int
    """Over Unix sockets, such as the resident's."""
    ports: list[int]
    """Of each connection, datagram and listener, but for the servers that the day asked for. DNS is 53."""


def can_watch() -> bool:
    return (
        is_available()
        and subprocess.run([shutil.which("strace") or "false", "-qq", "-o", "/dev/null", "true"]).returncode
        == 0
    )


def watch_day(folder: Path, *arguments: str) -> Seen:
    folder.mkdir(exist_ok=True)
    day = [sys.executable, "-m", "faults.day", folder, f"HF_ENDPOINT=http://127.0.0.1:{HUB_PORT}", *arguments]
    command = [*unshare(), sys.executable, "-c", _RAISE_LOOPBACK, *_TRACE, "-o", folder / "trace", *day]
    lived = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    trace = (folder / "trace").read_text(encoding="utf-8", errors="replace")
    # Binding to port 0 is how the day finds a free port, and how libraries ask whether there is IPv6.
    ports = [int(port) for port in re.findall(r"sin6?_port=htons\((\d+)\)", trace) if port != "0"]
    local = len(re.findall(r"connect\(\d+, \{sa_family=AF_UNIX", trace))
    return Seen(lived["commands"], local, [port for port in ports if port not in lived["ports"]])


def fetch_default_models() -> None:
    for model in Settings().local_models:
        fetch_model(model.model, model.file)


def campaign(folder: Path, seed: int) -> dict[str, object]:
    expect(can_watch(), "This needs Linux, with unshare and strace.")
    fetch_default_models()
    present = watch_day(folder / "present", "PYTHONIOENCODING=cp1252")
    expect(present.local_connections and not present.ports, f"With the model present: {present}")
    # This also shows that an attempt would be seen.
    absent = watch_day(folder / "absent", "--short", f"HF_HOME={folder / 'no-models'}")
    expect(set(absent.ports) == {HUB_PORT}, f"Without the model: {absent}")
    return {
        "commands that worked, with the model and without": f"{present.commands} and {absent.commands}",
        "connections over Unix sockets": present.local_connections,
        "other connections, lookups and listeners": len(present.ports),
        "without the model, attempts to fetch it": len(absent.ports),
    }
