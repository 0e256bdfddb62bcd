"""The door for the person whose machine this is: a link that works once, on loopback."""

import secrets
import threading
from dataclasses import replace
from pathlib import Path

from backstory.model.errors import AccessError
from backstory.operations.uploads import write_download
from backstory.routing.router import Router
from backstory.vault.forgetting import clear_copies
from backstory.web.keyring import Keyring
from backstory.web.routes import url
from backstory.web.visitors import Visitor


class OwnDoor:
    takes_keys = False

    def __init__(self, router: Router, port: int) -> None:
        self._router, self._port = router, port
        # Browsers share a host's cookies among its ports.
        self.cookie = f"backstory_{port}"
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._pass = secrets.token_urlsafe(32)
        self._unused: set[str] = set()
        self._lock = threading.Lock()

    def link(self) -> str:
        self._unused.add(secret := secrets.token_urlsafe(24))
        return f"http://{self.hosts[0]}{url('/enter', once=secret)}"

    def admit(self, secret: str) -> str:
        with self._lock:
            if secret not in self._unused:
                raise AccessError("This link has been used, or is from an earlier run.")
            self._unused.remove(secret)
        return self._pass

    def visitor(self, held: str, store: str | None) -> Visitor:
        if not secrets.compare_digest(held.encode(errors="replace"), self._pass.encode()):
            raise AccessError("Your sign-in is from an earlier run.")
        settings = self._router.settings
        names = tuple(settings.store_names)
        chosen = store if store in names else self._router.name
        transport = self._transport_to(chosen)
        stores = self._router.stores

        def export(path: Path) -> None:
            if stores.is_remote(chosen):
                transport.call("export", object, path=str(path))
            else:
                write_download(stores.context(chosen, transport.caller), path)

        return Visitor(
            transport,
            chosen,
            names,
            self._transport_to,
            export=export,
            # A key that is made here opens nothing on another server.
            keys=Keyring(stores.private, tuple(name for name in names if not stores.is_remote(name))),
            machine_grant=stores.remote(chosen).whoami if stores.is_remote(chosen) else None,
            read_only=settings.store(chosen).read_only,
            clear_copies=lambda erased: clear_copies(
                erased, lambda role: transport.acting_for(replace(transport.caller, agent=role))
            ),
        )

    def _transport_to(self, store: str) -> Router:
        # The pages span every project, so the spec of the folder that `ui` was run in has no say.
        return self._router.acting_for(replace(self._router.caller, store=store, folder=None))
