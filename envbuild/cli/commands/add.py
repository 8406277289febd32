"""envbuild add"""

from envbuild.cli import options, packages

EXAMPLE = "Example: envbuild add main --pip 'numpy<2' --apt git"


def command(
    words: packages.Words = None,
    pip: packages.Pip = None,
    conda: packages.Conda = None,
    apt: packages.Apt = None,
    matrix: packages.Matrix = None,
    offline: options.Offline = False,
) -> None:
    """Add packages to an environment, or change their versions, and update the lock."""
    packages.edit("add", words or [], matrix, offline, pip=pip, conda=conda, apt=apt)
