"""The command that adds an optional package to the environment that Backstory runs in."""

import shlex
import sys
from importlib.util import find_spec

# Any other extra is named after its package.
_PACKAGES = {
    "adk": "google-adk",
    "mem0": "mem0ai",
    "plot": "matplotlib",
    "postgres": "psycopg[binary]",
    "window": "pywebview",
}


def install_command(package: str) -> str:
    # After `pipx install` or `uv tool install`, the pip on the PATH is another environment's.
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", package])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, package])


def extra_command(extra: str) -> str:
    """It names the extra's package, since `backstory[extra]` on a package index is not ours."""
    return install_command(_PACKAGES.get(extra, extra))
