"""envbuild init"""

from envbuild.cli import options
from envbuild.errors import InputError

EXAMPLE = "Example: envbuild init"


def command(matrix: options.Matrix = None) -> None:
    """Start a matrix in this folder."""
    from envbuild import atomic
    from envbuild.matrix.load import LOCAL_MATRIX, image_name_for
    from envbuild.render.templates import fill

    path = matrix or LOCAL_MATRIX
    if path.exists():
        raise InputError(f"{path} is there already", "Edit it, or name another file with -m.")
    atomic.write_text(path, fill("init.yaml.j2", name=image_name_for(path)) + "\n")
    print(f"Wrote {path}. Edit it, then run: envbuild build --all" + (f" -m {path}" if matrix else ""))
