"""Arguments and options that several commands share, and the environments that they select."""

from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.base.platforms import parse_platform
from envbuild.errors import EnvbuildError, InputError

if TYPE_CHECKING:
    from envbuild.plan.model import Environment, Plan


def environment_names(context: typer.Context, incomplete: str) -> list[str]:
    """Complete an environment's name for the shell."""
    from envbuild.workspace import open_workspace

    chosen = context.params.get("matrix")
    try:
        with open_workspace(Path(chosen) if chosen else None) as workspace:
            return [name for name in workspace.plan.environments if name.startswith(incomplete)]
    except EnvbuildError:
        return []


def _matrix_for_names(context: typer.Context, chosen: Path | None) -> Path | None:
    # Click handles an option that was not given after the arguments, so the names are known here.
    name = context.params.get("name")
    names = [name] if name else context.params.get("names")
    if chosen or not names or context.params.get("bundle") or context.resilient_parsing:
        return chosen
    from envbuild.plan.shipped_fallback import shipped_matrix_for

    return shipped_matrix_for(names)


# The reports' paths are checked as they are parsed, so that one which cannot be used wastes no build.
def _report_file(given: str, default_name: str) -> Path:
    from envbuild.publish.destinations import REPORT, file_for, writable

    return writable(file_for(given, default_name), REPORT)


def _summary_file(given: str) -> Path:
    from envbuild.publish.destinations import appendable, file_for

    return appendable(file_for(given, "summary.md"))


class HardwareChoice(str, Enum):
    """The values of `--require`."""

    gpu = "gpu"


Name = Annotated[
    str | None,
    typer.Argument(
        metavar="[ENV]",
        help="An environment. Default: the matrix's 'default', or its only one.",
        autocompletion=environment_names,
        show_default=False,
    ),
]
NameOrImage = Annotated[
    str | None,
    typer.Argument(
        metavar="[ENV]",
        help="An environment, or a published image as HOST/PATH/NAME:TAG. "
        "Default: the matrix's 'default', or its only one.",
        autocompletion=environment_names,
        show_default=False,
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ENV]...",
        help="Names, or patterns such as 'py31*'. Default: the matrix's 'default', or its only environment.",
        autocompletion=environment_names,
        show_default=False,
    ),
]
NamesOrEvery = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ENV]...",
        help="Names, or patterns such as 'py31*'. Default: every environment.",
        autocompletion=environment_names,
        show_default=False,
    ),
]
All = Annotated[bool, typer.Option("--all", help="Take every environment of the matrix.")]
Matrix = Annotated[
    Path | None,
    typer.Option(
        "--matrix",
        "-m",
        metavar="FILE",
        callback=_matrix_for_names,
        help="The matrix's file, or a shipped matrix's name. "
        "Default: the nearest envbuild.yaml here or above, else the shipped mindspore.",
    ),
]
Platform = Annotated[
    str | None,
    typer.Option(
        "--platform",
        metavar="PLATFORM",
        help="linux/amd64 or linux/arm64. Default: this machine's if the environment has it, else its first.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Locked = Annotated[bool, typer.Option("--locked", help="Never change the lock. Fail if it is out of date.")]
Offline = Annotated[bool, typer.Option("--offline", help="Make no connection, and use only the store.")]
Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="Give the checks this folder in place of their input named 'data'.",
    ),
]
Require = Annotated[
    HardwareChoice | None,
    typer.Option("--require", help="Fail a check that lacks this hardware, instead of skipping it."),
]
Registry = Annotated[
    str | None,
    typer.Option(
        "--registry",
        metavar="HOST/PATH",
        help="Where images are published. Default: ENVBUILD_REGISTRY, else the matrix's 'registry'.",
    ),
]
Junit = Annotated[
    Path | None,
    typer.Option(
        "--junit",
        metavar="PATH",
        parser=lambda given: _report_file(given, "junit.xml"),
        help="Also write JUnit XML to this file or folder.",
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="PATH",
        parser=lambda given: _report_file(given, "report.html"),
        help="Also write a self-contained HTML page to this file or folder.",
    ),
]
Summary = Annotated[
    Path | None,
    typer.Option(
        "--summary",
        metavar="PATH",
        parser=_summary_file,
        help="Also append a Markdown table to this file, for a CI job's page.",
    ),
]


def published_name(
    names: Sequence[str | None] | None, matrix: Path | None, everything: bool = False
) -> str | None:
    """Return the name of a published image if one was given. No environment's name has a slash."""
    published = next((name for name in names or () if name and "/" in name), None)
    if published and (matrix or everything or len(names or ()) > 1):
        raise InputError(
            "a published image's name goes with no other name, --all or --matrix", "Give it alone."
        )
    return published


def select(plan: "Plan", names: list[str] | None, platform: str | None) -> "list[Environment]":
    """Return the named environments, or all of them, on the platform that --platform gives."""
    return plan.select(names or (), None if platform is None else parse_platform(platform))


def named_or_only(plan: "Plan", name: str | None, platform: str | None) -> "Environment":
    """Return the named environment, or else the matrix's default or its only one."""
    name = name or plan.default
    if not name and len(plan.environments) > 1:
        raise InputError("no environment was named", f"Give one of: {_some(plan.environments)}.")
    first, *rest = select(plan, [name or next(iter(plan.environments))], platform)
    if rest:
        names = _some(one.name for one in (first, *rest))
        raise InputError(
            f"'{name}' matches several environments, and this takes one", f"Give one of: {names}."
        )
    return first


def named_or_all(
    plan: "Plan", names: list[str] | None, everything: bool, platform: str | None
) -> "list[Environment]":
    """Return the named environments, or all of them with `--all`.

    This is for commands that are too slow to run on the whole matrix by default. A matrix with a
    `default`, or with only one environment, needs neither a name nor `--all`.
    """
    if names and everything:
        raise InputError("both --all and environments were given", "Give one or the other.")
    if names or everything:
        return select(plan, names, platform)
    if plan.default:
        return select(plan, [plan.default], platform)
    if len(plan.environments) > 1:
        raise InputError("no environment was named", f"Give --all, or some of: {_some(plan.environments)}.")
    return [named_or_only(plan, None, platform)]


def _some(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:30])
