"""envbuild clean"""

from typing import Annotated

import typer

from envbuild.base.progress import human_size
from envbuild.cli.output import print_table

EXAMPLE = "Example: envbuild clean --dry-run"


def command(
    downloads: Annotated[
        bool, typer.Option("--downloads", help="Also downloads, though their sources may be gone.")
    ] = False,
    everything: Annotated[
        bool,
        typer.Option(
            "--all", help="Also downloads, finished images, files added by hand, and the embedded engine."
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show.")] = False,
) -> None:
    """Show the disk that envbuild uses, and free what can be made again and is not in use."""
    from envbuild.build.clean.sweep import sweep
    from envbuild.store.layout import Worth

    up_to = Worth.KEPT if everything else Worth.DOWNLOADED if downloads else Worth.REMADE
    rows = []
    for item, is_freed in sweep(up_to, dry_run=dry_run):
        if is_freed:
            fate = "would be freed" if dry_run else "freed"
        elif item.in_use:
            fate = "kept (in use)"
        else:
            fate = f"kept ({'--downloads' if item.worth is Worth.DOWNLOADED else '--all'} frees it)"
        rows.append((item.title, str(item.count), "" if item.size is None else human_size(item.size), fate))
    if rows:
        print_table(("What", "Count", "Size", "Fate"), rows)
    else:
        print("There is nothing of envbuild's here.")
