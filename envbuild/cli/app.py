"""Assemble the Typer application from the command modules."""

import importlib
import pkgutil
from typing import Annotated

import typer

from envbuild import __version__
from envbuild.cli import commands


def _print_version(asked: bool) -> None:
    if asked:
        print(f"envbuild {__version__}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def make_app(wanted: str = "") -> typer.Typer:
    """Return the application. If `wanted` names a command, only that one is loaded, to start faster."""
    app = typer.Typer(
        help="Build hash-locked, smoke-tested container images from a YAML version matrix.",
        epilog="Example: envbuild build cpu",
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    for name in [wanted] if wanted in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "group"):
            app.add_typer(module.group, name=name, epilog=module.EXAMPLE)
        else:
            app.command(name, epilog=module.EXAMPLE, cls=getattr(module, "Parser", None))(module.command)
    return app
