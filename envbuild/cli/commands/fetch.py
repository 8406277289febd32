"""envbuild fetch"""

from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.errors import InputError
from envbuild.hashing import sha256_of
from envbuild.progress import human_size

EXAMPLE = "Example: envbuild fetch --add ~/Downloads/android-ndk-r20b-linux-x86_64.zip"


def command(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    add: Annotated[
        list[Path] | None,
        typer.Option("--add", exists=True, dir_okay=False, help="Add a file downloaded some other way."),
    ] = None,
    locked: options.Locked = False,
) -> None:
    """Fill the store with environments' inputs, test data included."""
    from envbuild.workspace import open_workspace

    with open_workspace(matrix, locked=locked) as workspace:
        for path in add or ():
            known = {file.sha256: file for one in workspace.lock.values() for file in one.files()}
            namesake = next((file for file in known.values() if file.filename == path.name), None)
            if namesake and (sha256 := sha256_of(path)) not in known:
                cause = f"{path} has the SHA-256 {sha256}, but the lock has {namesake.sha256}"
                raise InputError(cause, "It is cut short, or another version: download it again.")
            sha256 = workspace.store.add(path)
            role = known[sha256].filename if sha256 in known else f"which {workspace.lock_path} does not use"
            print(f"Added {path}: sha256 {sha256}, {role}")
        if add and not names and not everything:
            return
        environments = options.named_or_all(workspace.plan, names, everything)
        workspace.ensure_locked(environments)
        files = {file.sha256: file for one in environments for file in workspace.lock[one.name].files()}
        workspace.fetcher.start(files.values())
        size = sum(workspace.fetcher.path(file).stat().st_size for file in files.values())
        print(f"{len(files)} files ({human_size(size)}) are in {workspace.store.root}")
