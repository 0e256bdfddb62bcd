"""The clients whose package has a `launch.py`. Hooks load the registry, and have no use for these."""

from importlib import import_module
from pathlib import Path

from backstory.clients.launching import Launching
from backstory.clients.registry import CLIENTS

LAUNCHABLE: dict[str, Launching] = {
    name: import_module(f"backstory.clients.{package}.launch").LAUNCHING
    for name in CLIENTS
    if Path(__file__).with_name(package := name.replace("-", "_")).joinpath("launch.py").exists()
}
