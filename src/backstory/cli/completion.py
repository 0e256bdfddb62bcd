import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """\b
    bash, in ~/.bashrc:   eval "$(backstory completion bash)"
    zsh, in ~/.zshrc:     eval "$(backstory completion zsh)"
    fish, once:           backstory completion fish > ~/.config/fish/completions/backstory.fish
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "backstory", "_BACKSTORY_COMPLETE").source())
