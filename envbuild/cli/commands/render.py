"""envbuild render"""

from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.errors import BuildError, InputError

EXAMPLE = "Example: envbuild render cpu --context cpu-context"


def command(
    names: options.Names = None,
    matrix: options.Matrix = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", file_okay=False, help="Where the Dockerfiles go. Default: dockerfiles/rendered."
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a Dockerfile is stale.")
    ] = False,
    context: Annotated[
        Path | None,
        typer.Option(
            "--context",
            help="Write a folder that `docker build` takes; for several, one each and a bake file.",
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Write the Dockerfiles, or whole build contexts."""
    from envbuild import atomic
    from envbuild.publish.context import write_context
    from envbuild.render import bake
    from envbuild.render.dockerfile import dockerfile
    from envbuild.workspace import open_workspace

    if context and (check or output):
        raise InputError("--context goes with neither --check nor --output", "Give one or the other.")
    with open_workspace(matrix, locked=locked or check, offline=offline) as workspace:
        environments = workspace.plan.select(names or ())
        if check and any(map(workspace.why_stale, environments)):
            raise BuildError(f"{workspace.lock_path} is out of date", "Run `envbuild render`.")
        workspace.ensure_locked(environments)
        stale = []
        for environment in environments:
            path = (output or Path("dockerfiles/rendered")) / f"{environment.name}.Dockerfile"
            if context:
                path = context / environment.name if len(environments) > 1 else context
                write_context(workspace, environment, path)
            else:
                text = dockerfile(workspace.recipe(environment), environment.name)
                if not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode():
                    stale.append(path)
                    if not check:
                        atomic.write_text(path, text)
            if not check:
                print(path)
    if context and len(environments) > 1:
        atomic.write_text(context / bake.FILE, bake.bake_file(environments))
        print(context / bake.FILE)
    if check and stale:
        raise BuildError("out of date: " + ", ".join(map(str, stale)), "Run `envbuild render`.")
