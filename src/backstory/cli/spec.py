import click

from backstory.cli import options
from backstory.cli.terminal import advice, complain, fields, notice, print_json, say, say_done
from backstory.cli.wording import short_path
from backstory.model.errors import NotFoundError


@click.command()
@click.option("--check", is_flag=True, help="Only check the one that is there, and show what it declares.")
@options.json_option
def init(check: bool, as_json: bool) -> None:
    """It declares roles, their context files, budgets, what is worth remembering and a write policy.
    A file that is there is checked and never overwritten. The exit status is 1 if it has a fault.
    """
    from backstory.routing.spec import spec_at, write_template

    folder = options.current_folder()
    written = bool(folder and not check and write_template(folder))
    if (found := spec_at(folder)) is None:
        raise NotFoundError("There is no backstory.toml for this folder. `backstory init` writes one.")
    spec, faults, path = found.read.spec, found.faults(), short_path(str(found.path))
    if as_json:
        declared = spec.model_dump()
        print_json({"path": str(found.path), "written": written, "faults": faults, "spec": declared})
    elif written:
        say_done(advice(f"Wrote {path}. Edit it, and run `backstory init --check`."))
    elif faults:
        for fault in faults:
            complain(str(fault))
        if found.read.faults:
            notice(f"Until it is corrected, nothing in it applies, and the write policy is {spec.policy}.")
    else:
        say_done(f"{path} is valid{'' if check else ', and was left as it is'}.")
        for role in (None, *spec.roles):
            terms = spec.for_role(role)
            say((role or "Every session", "bold"), indent=2)
            shown = {"Policy": terms.policy, "Context": ", ".join(terms.context), "Steering": terms.steering}
            fields(shown.items(), indent=4)
    if faults:
        click.get_current_context().exit(1)
