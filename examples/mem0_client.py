"""Mem0's own client, on a Backstory server. Needs `pip install mem0ai`.

`python mem0_client.py URL KEY` uses that server. Without arguments it starts one, on a temporary folder.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

BACKSTORY = [sys.executable, "-m", "backstory"]


@contextmanager
def own_server() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(BACKSTORY_HOME=folder, MEM0_DIR=folder, MEM0_TELEMETRY="False")
        key = json.loads(subprocess.check_output([*BACKSTORY, "keys", "create", "shop", "--json"]))["key"]
        serve = [*BACKSTORY, "serve", "--port", "0"]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, encoding="utf-8") as server:
            try:
                listening = next(line for line in server.stderr or () if '"listening"' in line)
                yield json.loads(listening)["url"], key
            finally:
                server.terminate()


with nullcontext(sys.argv[1:]) if sys.argv[1:] else own_server() as (url, key):
    from mem0 import MemoryClient  # late, since it reads MEM0_TELEMETRY and MEM0_DIR when imported

    client = MemoryClient(api_key=key, host=url)
    print(client.add("I am allergic to peanuts.", user_id="user-1")["message"])
    [hit] = client.search("allergies", filters={"user_id": "user-1"})["results"]
    print(hit["memory"])
