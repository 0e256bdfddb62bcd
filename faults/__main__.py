"""python -m faults [NAME...] [--seed N]"""

import re
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from faults import live_in

HERE = Path(__file__).parent
# Found without importing them, since each needs tools of its own.
CAMPAIGNS = sorted(
    file.parent.name if file.stem == "__init__" else file.stem
    for file in [*HERE.glob("*.py"), *HERE.glob("*/__init__.py")]
    if re.search(r"^def campaign\(", file.read_text(encoding="utf-8"), re.MULTILINE)
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(CAMPAIGNS))
@click.option("--seed", default=0, show_default=True, help="Chooses the moments and the inputs.")
def main(names: tuple[str, ...], seed: int) -> None:
    """Run the named campaigns, or all of them, and print their counts."""
    if len(names) == 1:
        _run(names[0], seed)
        return
    # A process for each, since campaigns fork, mount and set limits.
    command = [sys.executable, "-m", "faults", f"--seed={seed}"]
    failed = [name for name in names or CAMPAIGNS if subprocess.run([*command, name]).returncode]
    if failed:
        raise click.ClickException(f"Failed with seed {seed}: {', '.join(failed)}")


def _run(name: str, seed: int) -> None:
    began = time.monotonic()
    with TemporaryDirectory(prefix="faults-") as scratch:
        live_in(Path(scratch, "home"))
        module = import_module(f"faults.{name}")
        click.echo(f"{name}: {(module.__doc__ or '').strip().splitlines()[0]}")
        folder = Path(scratch, "work")
        folder.mkdir()
        for what, count in module.campaign(folder, seed).items():
            click.echo(f"  {what}: {count}")
    click.echo(f"  held, in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
