"""The operations over HTTP, and the resident that serves them to this user."""

import os

from backstory.failures import log_error
from backstory.local.address import Address
from backstory.server.listener import listen


def run_resident(*, sweep: bool = False, loopback: bool = os.name == "nt") -> None:
    """Serve the store until idle or stopped, unless a resident already does. The process ends with it.

    `sweep` says that a hook started it, so that it may take in the machine's transcripts.
    """
    status = 0
    try:
        with listen(Address(), loopback=loopback) as listener:
            if listener:
                # Callers queue at the socket during this import, which takes a second.
                from backstory.server.resident import serve

                serve(listener, sweep=sweep)
    except Exception as error:
        log_error("resident", error)
        status = 1
    # Threads may be in mid-capture, which the store survives. Ending here frees the lock last of all.
    os._exit(status)
