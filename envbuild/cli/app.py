"""Assemble the Typer application from the sections of commands."""

from typing import Annotated

import typer

from envbuild import __version__
from envbuild.cli.commands import (
    building,
    inspecting,
    packages,
    running,
    setting_up,
    sharing,
    storage,
    troubleshooting,
)
from envbuild.cli.section import Group

SECTIONS = (
    setting_up.section,
    packages.section,
    building.section,
    running.section,
    inspecting.section,
    sharing.section,
    storage.section,
    troubleshooting.section,
)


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
    """Return the application. If `wanted` names a command, it has only that one, to start faster."""
    app = typer.Typer(
        cls=Group,
        help="Build hash-locked, smoke-tested container images from a YAML version matrix.",
        epilog="Example: envbuild build cpu",
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = {name: add for section in SECTIONS for name, add in section.commands.items()}
    if wanted in commands:
        commands = {wanted: commands[wanted]}
    for add in commands.values():
        add(app)
    return app
