"""envbuild clean"""

from typing import Annotated

import typer

from envbuild.cli.output import print_table
from envbuild.progress import human_size

EXAMPLE = "Example: envbuild clean --dry-run"


def command(
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also finished images, files added by hand, and the embedded engine."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show.")] = False,
) -> None:
    """Show and free the disk that envbuild uses. Finished images stay, unless --all."""
    from envbuild.build.clean.sweep import sweep

    actions = {True: "would be freed" if dry_run else "freed", False: "kept (--all frees it)"}
    rows = [
        (item.title, str(item.count), "" if item.size is None else human_size(item.size), actions[is_freed])
        for item, is_freed in sweep(everything=everything, dry_run=dry_run)
    ]
    if rows:
        print_table(("What", "Count", "Size", "Fate"), rows)
    else:
        print("There is nothing of envbuild's here.")
