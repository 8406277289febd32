"""envbuild sbom"""

from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options

EXAMPLE = "Example: envbuild sbom cpu -o cpu.cdx.json"


def command(
    name: options.OptionalName = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="Write it to this file or folder, not to stdout."
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """List an environment's packages, hashes and licences as CycloneDX JSON."""
    from envbuild.base import atomic
    from envbuild.image.sbom import sbom
    from envbuild.publish import destinations
    from envbuild.workspace import open_workspace

    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        workspace.ensure_locked([environment])
        text = sbom(
            environment, workspace.lock[environment.key], workspace.recipe(environment), workspace.fetcher
        )
    if output:
        path = destinations.file_for(output, f"{destinations.stem_of(environment.image)}.cdx.json")
        atomic.write_text(destinations.writable(path, destinations.SBOM), text)
        say(f"Wrote {path}")
    else:
        print(text, end="")
