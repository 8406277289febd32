"""The syntax of a Debian package spec in a matrix."""

from typing import Annotated

from envbuild.parsing.fields import matching

AptSpec = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9+.-]+(=([A-Za-z0-9.+:~*-]|\{version\})+)?",
        "a Debian package",
        "Write one name an entry, like [git, curl], or name=version.",
    ),
]
