"""envbuild lock"""

from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.errors import InputError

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
        typer.Option(
            "--upgrade-package", metavar="NAME", help="Take the newest of this one; may be repeated."
        ),
    ] = None,
) -> None:
    """Resolve every input to an exact file, changing as little as possible."""

    from envbuild.lock.environment import Upgrade
    from envbuild.sources.debian import DEBIAN
    from envbuild.sources.debian.request import DebianRequest
    from envbuild.workspace import open_workspace

    wanted = Upgrade.of(upgrade, packages or ())
    if check and wanted:
        raise InputError("--check changes nothing, so it cannot upgrade", "Give one or the other.")
    with open_workspace(matrix) as workspace:
        environments = workspace.plan.every_platform(names or ())
        if check:
            workspace.check_lock(names or ())
        is_written = not check and workspace.update_lock(names or (), wanted)
        held: list[str] = []
        if wanted:
            from envbuild.lock.held_back import held_back

            resolvers = workspace.lock_updater.make_resolvers(False)
            for one in workspace.plan.every_platform(names or ()):
                held += held_back(one, workspace.lock[one.key], wanted, resolvers)
        for notice in held:
            say(notice)
        if not is_written:
            say(f"{workspace.lock_path} is {'unchanged' if held else 'up to date'}")
            # The resolver gives these notices itself. A shipped matrix is not the user's to edit.
            requests = [workspace.lock[one.key].section(DEBIAN.name).request for one in environments]
            notices = dict.fromkeys(one.notice for one in requests if isinstance(one, DebianRequest))
            for notice in () if workspace.location.shipped else filter(None, notices):
                say(notice)
