"""envbuild remove"""

from envbuild.cli import options, packages

EXAMPLE = "Example: envbuild remove main --pip numpy"


def command(
    words: packages.Words = None,
    pip: packages.Pip = None,
    conda: packages.Conda = None,
    apt: packages.Apt = None,
    matrix: packages.Matrix = None,
    offline: options.Offline = False,
) -> None:
    """Remove packages from an environment, and update the lock."""
    packages.edit("remove", words or [], matrix, offline, pip=pip, conda=conda, apt=apt)
