"""envbuild init"""

from envbuild.cli import options
from envbuild.errors import MatrixError
from envbuild.progress import say

EXAMPLE = "Example: envbuild init"


def command(matrix: options.Matrix = None, offline: options.Offline = False) -> None:
    """Start a matrix in this folder, from its dependency files, its instructions and its code's imports."""
    from envbuild.matrix.load import LOCAL_MATRIX, load_matrix
    from envbuild.plan.planner import make_plan
    from envbuild.project.init import write_first_matrix

    path = matrix or LOCAL_MATRIX
    used = write_first_matrix(path, offline=offline)
    origin = f", from {', '.join(used)}" if used else ""
    print(
        f"Wrote {path}{origin}. Edit it, then run: envbuild build --all" + (f" -m {path}" if matrix else "")
    )
    try:
        make_plan(load_matrix(path))
    except MatrixError as error:
        say(f"Before it can build:\n{error}")
