"""The top of the command line."""

import importlib
import pkgutil
from typing import Annotated

import typer

from envbuild import __version__
from envbuild.cli import commands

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


for _name in sorted(module.name for module in pkgutil.iter_modules(commands.__path__)):
    _module = importlib.import_module(f"{commands.__name__}.{_name}")
    if hasattr(_module, "group"):
        app.add_typer(_module.group, name=_name, epilog=_module.EXAMPLE)
    else:
        app.command(_name, epilog=_module.EXAMPLE, cls=getattr(_module, "Parser", None))(_module.command)
