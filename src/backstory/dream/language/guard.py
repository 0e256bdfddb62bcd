"""A script that runs a program, and ends it with all of its children once its own stdin closes.

The system closes that pipe however the parent ends, so even a killed dream leaves nothing running.
"""

import json
import os
import signal
import subprocess
import sys
import threading


def end_all() -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(os.getpid())], capture_output=True, check=False)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def watch() -> None:
    os.read(0, 1)
    end_all()


if __name__ == "__main__":
    try:
        command, text = json.loads(sys.stdin.buffer.readline())
        threading.Thread(target=watch, daemon=True).start()
        subprocess.run(command, input=text.encode(), check=False)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        end_all()
