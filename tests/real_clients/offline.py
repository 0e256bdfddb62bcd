"""Runs a client in a network namespace that holds the scripted model and nothing else."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.real_clients.model_server import ModelServer

ROOT = Path(__file__).parents[2]
CLIENT_SECONDS = 180


def unshare():
    as_user = [] if os.getuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", "--net", *as_user]


@cache
def is_available():
    if sys.platform != "linux":
        return False
    return subprocess.run([*unshare(), "true"], capture_output=True, check=False).returncode == 0


def run(command, *, folder, env, stdin="", steps=()):
    """Return the client's exit code, its output and the requests that the model got."""
    job = {"command": command, "folder": str(folder), "env": env, "stdin": stdin, "steps": list(steps)}
    inside = [*unshare(), sys.executable, "-m", "tests.real_clients.offline"]
    done = subprocess.run(
        inside, input=json.dumps(job).encode(), stdout=subprocess.PIPE, cwd=ROOT, check=True
    )
    return json.loads(done.stdout)


def raise_loopback():
    import fcntl  # Linux only

    set_interface_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def run_inside(job):
    raise_loopback()
    server = ModelServer(job["steps"])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # A file, since a pipe stays open for as long as any of the client's children lives.
    with tempfile.TemporaryFile() as output:
        client = subprocess.Popen(
            job["command"],
            cwd=job["folder"],
            env=job["env"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            client.communicate(job["stdin"].encode(), timeout=CLIENT_SECONDS)
        if client.returncode is None:
            os.killpg(client.pid, signal.SIGKILL)
        output.seek(0)
        return {
            "code": client.wait(),
            "output": output.read().decode(errors="replace"),
            "requests": server.requests,
            "credentials": server.credentials,
        }


if __name__ == "__main__":
    json.dump(run_inside(json.load(sys.stdin)), sys.stdout)
