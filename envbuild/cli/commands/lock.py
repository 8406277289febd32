"""envbuild lock"""

from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.errors import BuildError, InputError
from envbuild.progress import say

EXAMPLE = "Example: envbuild lock --upgrade-package numpy"


def command(
    names: options.Names = None,
    matrix: options.Matrix = None,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; exit 1 if it is out of date.")
    ] = False,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Take the newest of everything allowed.")
    ] = False,
    packages: Annotated[
        list[str] | None,
        typer.Option("--upgrade-package", help="Take the newest of this one; may be repeated."),
    ] = None,
) -> None:
    """Resolve every input to an exact file, changing as little as possible."""
    from packaging.utils import canonicalize_name

    from envbuild.lock.update import Upgrade
    from envbuild.workspace import open_workspace

    wish = (
        Upgrade(upgrade, frozenset(map(canonicalize_name, packages or ()))) if upgrade or packages else None
    )
    if check and wish:
        raise InputError("--check changes nothing, so it cannot upgrade", "Give one or the other.")
    with open_workspace(matrix) as workspace:
        environments = workspace.plan.select(names or ())
        if check:
            found = {
                one.name: workspace.why_stale(one) or workspace.recipe_change(one) for one in environments
            }
            if not names:
                found |= dict.fromkeys(workspace.lock.keys() - found.keys(), "it is no longer in the matrix")
            if stale := "".join(f"\n  {name}: {why}" for name, why in found.items() if why):
                raise BuildError(f"{workspace.lock_path} is out of date:{stale}", "Run `envbuild lock`.")
        if check or not workspace.ensure_locked(environments, wish):
            say(f"{workspace.lock_path} is up to date")
