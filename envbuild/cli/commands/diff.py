"""envbuild diff"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.cli.differences import print_differences, print_lock_changes
from envbuild.cli.output import print_json
from envbuild.errors import InputError

EXAMPLE = "Example: envbuild diff old.lock envbuild.lock"

First = Annotated[str, typer.Argument(metavar="A", help="An environment, an image or a lock file.")]
Second = Annotated[str, typer.Argument(metavar="B", help="Another of the same kind.")]


def command(a: First, b: Second, matrix: options.Matrix = None, as_json: options.Json = False) -> None:
    """Compare two images' files, or two locks' packages. Exits 1 if they differ."""
    are_locks = [side.endswith(".lock") or Path(side).is_file() for side in (a, b)]
    if any(are_locks) and not all(are_locks):
        raise InputError("a lock cannot be compared with an image", "Name two locks, or two images.")
    differ = _locks(Path(a), Path(b), as_json) if all(are_locks) else _images(a, b, matrix, as_json)
    raise typer.Exit(int(differ))


def _locks(a: Path, b: Path, as_json: bool) -> bool:
    from envbuild.lock.diff import changes
    from envbuild.lock.file import read_lock

    for path in (a, b):
        if not path.is_file():
            raise InputError(f"there is no lock {path}", "Check the path.")
    found = list(changes(read_lock(a), read_lock(b)))
    if as_json:
        print_json([asdict(change) for change in found])
    elif found:
        print_lock_changes(found)
    else:
        print("The locks hold the same files.")
    return bool(found)


def _images(a: str, b: str, matrix: Path | None, as_json: bool) -> bool:
    from envbuild.image.contents import differences
    from envbuild.workspace import open_workspace
    from envbuild.workspace.images import contents_of

    with open_workspace(matrix) as workspace:
        old, new = contents_of(workspace, [a, b])
    found = list(differences(old, new))
    if as_json:
        print_json([asdict(difference) for difference in found])
    elif found:
        print_differences(found)
    else:
        print(f"The images have the same files, and the fingerprint {old.fingerprint}")
    return bool(found)
