"""envbuild init"""

import shlex

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.errors import MatrixError

EXAMPLE = "Example: envbuild init"


def command(matrix: options.Matrix = None, offline: options.Offline = False) -> None:
    """Start a matrix in this folder, from its dependency files, its instructions and its code's imports."""
    from envbuild.features.edit import saving
    from envbuild.features.revive.guess.access import of_repository
    from envbuild.features.revive.guess.init import first_matrix
    from envbuild.matrix.load import LOCAL_MATRIX, load_matrix
    from envbuild.plan.planner import make_plan
    from envbuild.workspace.trust import gate

    path = matrix or LOCAL_MATRIX
    if not path.exists():
        trust = f"envbuild trust -m {shlex.quote(str(path))}" if matrix else "envbuild trust"
        gate.require(path, of_repository(path), trust)
    text, used = first_matrix(path, offline=offline)
    saving.save({path: None}, {path: text.encode()})
    origin = f", from {', '.join(used)}" if used else ""
    print(
        f"Wrote {path}{origin}. Edit it, then run: envbuild build --all" + (f" -m {path}" if matrix else "")
    )
    try:
        make_plan(load_matrix(path))
    except MatrixError as error:
        say(f"Before it can build:\n{error}")
