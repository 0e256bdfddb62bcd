"""Serve the web app on loopback, and show it in a browser or in a window."""

import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import click

from backstory.cli import options, stores
from backstory.cli.terminal import notice
from backstory.home import data_folder
from backstory.model.errors import InputError


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Without it: any that is free."
)
@click.option("--no-open", is_flag=True, help="Print the link, and open no browser.")
@click.option("--window", is_flag=True, help="Open it as a desktop window. Needs the `window` extra.")
@options.store_option
def ui(port: int, no_open: bool, window: bool) -> None:
    """It listens on this machine only, and its link signs in one browser, once. Ctrl-C stops it."""
    from backstory.routing.router import Router
    from backstory.server.own_site import own_site
    from backstory.web.window import window_opener

    if window and no_open:
        raise InputError("--window opens it, and --no-open does not. Give one of them.")
    open_window = window_opener() if window else None
    with closing(Router.open(Path(data_folder()), stores.seated(), models="present")) as router:
        stores.ensure_model(router.at_home())
        # Leaving waits for the warming: a process that exits while a model loads is aborted.
        with own_site(router, port) as door, ThreadPoolExecutor(1) as aside, suppress(KeyboardInterrupt):
            aside.submit(router.stores.warm)
            if open_window:
                open_window(door.link())
                return
            link = door.link()
            if no_open or not webbrowser.open(link):
                click.echo(link)  # never wrapped
                notice("Open this link, which works once. Ctrl-C stops the app.")
            else:
                notice(f"Opened http://{door.hosts[0]}/ui/ in your browser. Ctrl-C stops the app.")
            while True:
                time.sleep(3600)
