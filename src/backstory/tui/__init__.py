"""The terminal app. It ends with a launch for its caller to run, so that the client has the terminal."""

from contextlib import closing

from backstory.clients.base import Machine
from backstory.local.launching.planning import Launch
from backstory.local.resident import connect
from backstory.model.errors import BackstoryError
from backstory.model.scopes import Caller
from backstory.tui.app import SessionsApp


def choose_launch(caller: Caller, machine: Machine) -> Launch | None:
    with closing(connect(caller, models="present")) as store:
        app = SessionsApp(store, caller, machine)
        launch = app.run()
    if app.return_code:
        raise BackstoryError("The app stopped on the fault above. `backstory resume` works without it.")
    return launch
