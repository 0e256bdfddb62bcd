from pathlib import Path

import click

from backstory.cli import options
from backstory.cli.terminal import PROJECT, QUIET, dotted, fields, notice, print_json, say
from backstory.cli.wording import short_path
from backstory.home import data_folder
from backstory.model.locations import label_of


def place(label: str) -> str:
    return label if "://" in label else short_path(label)


@click.command()
@options.json_option
def stores(as_json: bool) -> None:
    """A store is a hard boundary: what is said in one's folders reaches no other. They are named in
    settings.toml, and `--store NAME` points a command at one.
    """
    from backstory.routing.mapping import mapped_store
    from backstory.settings import FILE_NAME, PRIVATE, load_settings

    data = Path(data_folder())
    settings = load_settings(data)
    current = mapped_store(settings, options.current_folder()) or PRIVATE
    places = {
        name: settings.store(name).url or label_of(settings.store_location(data, name))
        for name in settings.store_names
    }
    listed = [
        {"name": name, "current": name == current}
        | settings.store(name).model_dump(exclude={"database"})
        | {"path": places[name]}
        for name in settings.store_names
    ]
    if as_json:
        print_json(listed)
        return
    for name in settings.store_names:
        store = settings.store(name)
        marks = {"read-only": store.read_only, "takes this folder": name == current}
        say(dotted((name, PROJECT), *((mark, QUIET) for mark, holds in marks.items() if holds)))
        folders = [*store.folders, *["all that no other takes"] * (name == PRIVATE)]
        rows = [
            ("Server", store.url) if store.url else ("Path", place(places[name])),
            ("Folders", ", ".join(folders)),
            ("Also reads", ", ".join(settings.attached_to(name))),
        ]
        fields(rows, indent=2)
    if not settings.stores:
        notice(f'\nTo add one, write `[stores.work]` and `folders = ["~/work"]` in {data / FILE_NAME}.')
