"""envbuild fetch"""

from pathlib import Path
from typing import Annotated

import typer

from envbuild.base.progress import human_size
from envbuild.cli import options

EXAMPLE = "Example: envbuild fetch --add ~/Downloads/android-ndk-r20b-linux-x86_64.zip"


def command(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    add: Annotated[
        list[Path] | None,
        typer.Option(
            "--add", metavar="FILE", exists=True, dir_okay=False, help="Add a file downloaded some other way."
        ),
    ] = None,
    locked: options.Locked = False,
) -> None:
    """Fill the store with environments' inputs, test data included."""
    from envbuild.lock.downloads import add_file, fetch_all
    from envbuild.workspace import open_workspace

    with open_workspace(matrix, locked=locked) as workspace:
        for path in add or ():
            sha256, file = add_file(workspace.store, workspace.lock.values(), path)
            role = file.filename if file else f"which {workspace.lock_path} does not use"
            print(f"Added {path}: sha256 {sha256}, {role}")
        if add and not names and not everything:
            return
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        workspace.ensure_locked(environments)
        files = fetch_all(workspace.fetcher, (workspace.lock[one.key] for one in environments))
        size = sum(file.stat().st_size for file in files)
        print(f"{len(files)} files ({human_size(size)}) are in {workspace.store.root}")
