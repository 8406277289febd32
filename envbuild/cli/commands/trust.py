"""envbuild trust"""

import io
from contextlib import redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.cli import options
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.workspace.trust.access import Access

EXAMPLE = "Example: envbuild trust --show"


def command(
    matrix: options.Matrix = None,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", metavar="FILE", help="A bundle, in place of a matrix.")
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Only show what it asks for.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Forget what it was allowed.")] = False,
    list_all: Annotated[bool, typer.Option("--list", help="List every trusted matrix.")] = False,
) -> None:
    """Allow what the matrix asks of this machine outside its folder."""
    from envbuild.workspace.trust import gate, record
    from envbuild.workspace.trust.access import Access

    if show + revoke + list_all > 1:
        raise InputError("--show, --revoke and --list do not go together", "Give one of them.")
    if bundle and matrix:
        raise InputError("--bundle does not go with --matrix", "Give one or the other.")
    if list_all:
        lists = [
            f"{Access(name)}:{gate.as_lines(map(Access, texts))}"
            for name, texts in record.everything().items()
        ]
        print("\n".join(lists) or "No matrix is trusted.")
        return
    path = bundle or _matrix_path(matrix, may_be_gone=revoke)
    subject = path if path.exists() or revoke else f"The folder, which has no {path.name},"
    if revoke:
        print(f"{subject} is no longer trusted." if record.revoke(path) else f"{subject} was not trusted.")
    elif not (asked := _asked(path, is_bundle=bool(bundle))):
        print(f"{subject} asks for nothing that needs your trust.")
    elif show:
        allowed = record.allowed(path)
        if old := [one for one in asked if one.text in allowed]:
            print(f"{subject} is allowed to:{gate.as_lines(old)}")
        if new := [one for one in asked if one.text not in allowed]:
            print(f"{subject} is not yet allowed to:{gate.as_lines(new)}")
    else:
        record.allow(path, (one.text for one in asked))
        print(f"{subject} is now allowed to:{gate.as_lines(asked)}")


def _matrix_path(chosen: Path | None, *, may_be_gone: bool) -> Path:
    """Return the matrix that other commands would use, or else the one that `init` would write."""
    from envbuild.matrix.load import LOCAL_MATRIX, find_matrix

    if chosen and not chosen.exists() and (may_be_gone or chosen.suffix in (".yaml", ".yml")):
        return chosen
    found = find_matrix(chosen)
    return LOCAL_MATRIX if found.shipped and not chosen else found.path


def _asked(path: Path, *, is_bundle: bool) -> "list[Access]":
    from envbuild.features.revive.guess.access import of_repository
    from envbuild.features.revive.guess.init import propose
    from envbuild.publish.bundle.reader import open_bundle
    from envbuild.workspace import open_file

    if is_bundle:
        with open_bundle(path, offline=True) as workspace:
            return workspace.accesses()
    with open_file(path, offline=True) as workspace:
        asked = workspace.accesses()
        if not path.exists():
            asked += of_repository(path)
            # `revive` goes on to lock the matrix that it proposes.
            with redirect_stderr(io.StringIO()):
                proposal = propose(path, offline=True)
            if proposal:
                asked += workspace.with_text(proposal.draft.text).accesses()
        elif not asked:
            _ = workspace.plan  # If it has mistakes, what it asks for is not known.
        return list(dict.fromkeys(asked))
