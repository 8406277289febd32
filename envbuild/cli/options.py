"""Arguments and options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.base.platforms import parse_platform
from envbuild.cli import reports
from envbuild.errors import EnvbuildError, InputError

if TYPE_CHECKING:
    from envbuild.plan.model import Environment, Plan


def environment_names(context: typer.Context, incomplete: str) -> list[str]:
    from envbuild.workspace import open_workspace

    chosen = context.params.get("matrix")
    try:
        with open_workspace(Path(chosen) if chosen else None) as workspace:
            return [name for name in workspace.plan.environments if name.startswith(incomplete)]
    except EnvbuildError:
        return []


def _matrix_for_names(context: typer.Context, chosen: Path | None) -> Path | None:
    """Click handles an option that was not given after the arguments, so the names are known here."""
    name = context.params.get("name")
    names = [name] if name else context.params.get("names")
    if chosen or not names or context.params.get("bundle") or context.resilient_parsing:
        return chosen
    from envbuild.plan.shipped_fallback import shipped_matrix_for

    return shipped_matrix_for(names)


class HardwareChoice(str, Enum):
    """The values of `--require`."""

    gpu = "gpu"


Name = Annotated[str, typer.Argument(metavar="ENV", help="An environment.", autocompletion=environment_names)]
OptionalName = Annotated[
    str | None,
    typer.Argument(
        metavar="[ENV]",
        help="An environment. A matrix with only one needs no name.",
        autocompletion=environment_names,
        show_default=False,
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ENV]...", help="Environments.", autocompletion=environment_names, show_default=False
    ),
]
Matrix = Annotated[
    Path | None,
    typer.Option(
        "--matrix",
        "-m",
        metavar="FILE",
        callback=_matrix_for_names,
        help="The matrix. Default: the nearest envbuild.yaml here or above, else the shipped one.",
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
All = Annotated[bool, typer.Option("--all", help="Every environment of the matrix.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Locked = Annotated[bool, typer.Option("--locked", help="Refuse to change the lock.")]
Offline = Annotated[bool, typer.Option("--offline", help="Make no connection; use only the store.")]
Junit = Annotated[
    Path | None,
    typer.Option("--junit", metavar="PATH", parser=reports.junit_file, help="Also write JUnit XML here."),
]
Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="A folder to use instead of the checks' data set.",
    ),
]
Require = Annotated[
    HardwareChoice | None, typer.Option("--require", help="Fail, not skip, checks that lack this.")
]
Registry = Annotated[
    str | None,
    typer.Option(
        "--registry",
        metavar="HOST/PATH",
        help="Where images are published. Default: ENVBUILD_REGISTRY, else the matrix's 'registry'.",
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="PATH",
        parser=reports.page_file,
        help="Also write a self-contained HTML page here.",
    ),
]
Summary = Annotated[
    Path | None,
    typer.Option(
        "--summary",
        metavar="PATH",
        parser=reports.summary_file,
        help="Also append a Markdown table here, for a CI job's page.",
    ),
]


def select(plan: "Plan", names: list[str] | None, platform: str | None) -> "list[Environment]":
    """Return the named environments, or all of them, on the platform that --platform gives."""
    return plan.select(names or (), None if platform is None else parse_platform(platform))


def named_or_only(plan: "Plan", name: str | None, platform: str | None = None) -> "Environment":
    """Return the named environment, or the matrix's only one."""
    if not name and len(plan.environments) > 1:
        raise InputError("no environment was named", f"Give one of: {_some_names(plan)}.")
    return select(plan, [name or next(iter(plan.environments))], platform)[0]


def _some_names(plan: "Plan") -> str:
    return ", ".join(list(plan.environments)[:30])


def named_or_all(
    plan: "Plan", names: list[str] | None, everything: bool, platform: str | None = None
) -> "list[Environment]":
    """Return the named environments, or all of them with `--all`.

    This is for commands that are too slow to run on the whole matrix by default. A matrix with only one
    environment needs neither a name nor `--all`.
    """
    if names and everything:
        raise InputError("both --all and environments were given", "Give one or the other.")
    if not names and not everything and len(plan.environments) > 1:
        raise InputError("no environment was named", f"Give --all, or some of: {_some_names(plan)}.")
    return select(plan, names or (None if everything else [*plan.environments]), platform)
