"""The command line and the output that `add` and `remove` share."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.differences import print_lock_changes
from envbuild.errors import InputError

# It takes any number of words, so that a package given without an option gets an error that says so.
Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ENV]",
        help="An environment. A matrix with only one entry needs no name.",
        autocompletion=options.environment_names,
        show_default=False,
    ),
]
Matrix = Annotated[
    Path | None,
    typer.Option(
        "--matrix", "-m", metavar="FILE", help="The matrix. Default: the nearest envbuild.yaml here or above."
    ),
]
# These are written out because importing the registry of sources would slow --help down.
Pip = Annotated[
    list[str] | None,
    typer.Option("--pip", metavar="SPEC", help="A pip requirement, address or path; may be repeated."),
]
Conda = Annotated[
    list[str] | None, typer.Option("--conda", metavar="SPEC", help="A conda package; may be repeated.")
]
Apt = Annotated[
    list[str] | None, typer.Option("--apt", metavar="SPEC", help="A Debian package; may be repeated.")
]


def edit(verb: str, words: list[str], matrix: Path | None, offline: bool, **given: list[str] | None) -> None:
    """Carry out `add` or `remove`. `given` has each option's specs."""
    from envbuild.features.edit.packages import edit_packages
    from envbuild.net.urls import redact
    from envbuild.workspace import open_workspace
    from envbuild.workspace.trust import record
    from envbuild.workspace.trust.survey import of_typed

    if not any(given.values()) or len(words) > 1:
        example = shlex.quote(redact(words[-1])) if words else "numpy"
        raise InputError(
            "each package needs an option that says where it comes from",
            f"Put --pip, --conda or --apt before each one, as in: envbuild {verb} [ENV] --pip {example}",
        )
    specs = {key: some or [] for key, some in given.items()}
    with open_workspace(matrix, offline=offline) as workspace:
        if verb == "add" and not workspace.location.shipped:
            # The user typed these, so what they name needs no question, now or later.
            path = workspace.location.path
            record.allow(path, (one.text for one in of_typed(path, specs["pip"], specs["conda"])))
        workspace.require_trust()
        outcome = edit_packages(workspace, words[0] if words else None, specs, remove=verb == "remove")
    print("\n".join(outcome.sentences), flush=True)
    if outcome.changes:
        print_lock_changes(outcome.changes)
    say(f"Wrote {' and '.join(map(str, outcome.written))}" if outcome.written else "Nothing was changed")
