"""envbuild bundle"""

from typing import Annotated

import typer

from envbuild.base.progress import human_size
from envbuild.cli import options

EXAMPLE = "Example: envbuild bundle cpu -o cpu.bundle"


def command(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="The file, or a folder for it.")
    ],
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Write one file with all that `build --bundle FILE --offline` needs."""
    from envbuild.publish import destinations
    from envbuild.publish.bundle.writer import write_bundle
    from envbuild.workspace import open_workspace

    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        title = environments[0].image if len(environments) == 1 else workspace.matrix.name
        path = destinations.file_for(output, f"{destinations.stem_of(title)}.bundle")
        write_bundle(workspace, environments, path)
    print(f"Wrote {path} ({human_size(path.stat().st_size)})")
