"""Run every command in a home folder with spaces, quotes and accents, in a locale that is not UTF-8."""

import subprocess
from pathlib import Path

from faults.day import live


def western_locale(folder: Path) -> dict[str, str]:
    """Machines seldom have one installed, so it is compiled here."""
    name = "de_DE.CP1252"
    subprocess.run(["localedef", "-i", "de_DE", "-f", "CP1252", folder / name], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": name}


def campaign(folder: Path, seed: int) -> dict[str, object]:
    return {"commands that worked": len(live(folder, western_locale(folder)).used)}
