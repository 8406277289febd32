"""The syntax of a Debian package spec in a matrix."""

from typing import Annotated

from envbuild.base.parsing.fields import matching

MAIN_AREA = "main"
_PACKAGE = r"[a-z0-9][a-z0-9+.-]+(=([A-Za-z0-9.+:~*-]|\{version\})+)?"

AptSpec = Annotated[
    str, matching(_PACKAGE, "a Debian package", "Write one name an entry, like [git, curl], or name=version.")
]
AptInput = Annotated[
    str,
    matching(
        f"((contrib|non-free)/)?{_PACKAGE}",
        "a Debian package",
        "Write name or name=version, after contrib/ or non-free/ if it is not in Debian's main area.",
    ),
]
"""A single file. Unlike an installed package, it may come from outside the archive's main area."""
