"""The list of commands."""

from typing import Annotated

import typer

from envbuild import __version__
from envbuild.cli import build, fetch, init, listing, lock, render, show, test

app = typer.Typer(
    help="Build hash-locked, smoke-tested container images from a YAML version matrix.",
    epilog="Example: envbuild build cpu",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"envbuild {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command("init", epilog=init.EXAMPLE)(init.command)
app.command("list", epilog=listing.EXAMPLE)(listing.command)
app.command("show", epilog=show.EXAMPLE)(show.command)
app.command("lock", epilog=lock.EXAMPLE)(lock.command)
app.command("fetch", epilog=fetch.EXAMPLE)(fetch.command)
app.command("render", epilog=render.EXAMPLE)(render.command)
app.command("build", epilog=build.EXAMPLE)(build.command)
app.command("test", epilog=test.EXAMPLE)(test.command)
