"""A script that stands between us and a stdio server, and ends it with its children once our pipe closes.

The system closes that pipe however we end, so even a killed search leaves nothing running.
It is started as the leader of a process group, with the most bytes to pass back and then the command.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

GRACE_SECONDS = 0.5


def pass_on(source: int, sink: IO[bytes], room: int, over: threading.Event) -> None:
    with suppress(OSError):
        while piece := os.read(source, 2**16):
            if (room := room - len(piece)) < 0:
                print("Its answer is too large.", file=sys.stderr, flush=True)
                break
            sink.write(piece)
            sink.flush()
    with suppress(OSError):
        sink.close()
    over.set()


def end_all(server: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        server.wait(GRACE_SECONDS)
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(os.getpid())], capture_output=True, check=False)
    else:
        # `docker run` stops its container only if it is asked to.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)


def main(room: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be started: {error.strerror}.")
    assert server.stdin and server.stdout
    over = threading.Event()
    for source, sink in ((0, server.stdin), (server.stdout.fileno(), sys.stdout.buffer)):
        threading.Thread(target=pass_on, args=[source, sink, room, over], daemon=True).start()
    over.wait()
    end_all(server)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
