"""Declare commands under a heading of --help, and make that help name values as the manual does."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

Function = TypeVar("Function", bound=Callable[..., None])


class Command(TyperCommand):
    """A command whose usage line has each argument's metavar as it is written."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(one.metavar) for one in self.params if isinstance(one, TyperArgument))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        # Typer keeps a docstring's line breaks after its first paragraph, whatever the terminal's width.
        paragraphs = inspect.cleandoc(self.help or "").split("\n\n")
        self.help = "\n\n".join(paragraph.replace("\n", " ") for paragraph in paragraphs)
        super().format_help(ctx, formatter)


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _hide_types(parameters: list[Any]) -> None:
    """Keep Typer from showing Python's types, such as <bool> for a switch."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
        elif isinstance(parameter, TyperArgument):
            # Typer 0.35 has no setting that leaves an argument's type out.
            vars(parameter)["display_type_rich"] = lambda ctx: None


class Section:
    """The commands under one heading, in the order in which they are declared."""

    def __init__(self, heading: str) -> None:
        self.heading = heading
        self.commands: dict[str, Callable[[typer.Typer], object]] = {}
        """For each command's name, the function that adds it to an application."""

    def command(
        self, name: str, *, example: str, parser: type[Command] = Command
    ) -> Callable[[Function], Function]:
        """Declare a function as a command. Its parameters are the options, and its docstring is the help."""

        def declare(function: Function) -> Function:
            self.commands[name] = lambda app: app.command(
                name, cls=parser, epilog=f"Example: {example}", rich_help_panel=self.heading
            )(function)
            return function

        return declare

    def group(self, name: str, *, summary: str, example: str) -> typer.Typer:
        """Declare a command that has subcommands, and return the application to add them to."""
        group = typer.Typer(cls=Group, help=summary, no_args_is_help=True)
        self.commands[name] = lambda app: app.add_typer(
            group, name=name, epilog=f"Example: {example}", rich_help_panel=self.heading
        )
        return group
