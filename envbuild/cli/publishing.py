"""Options of the commands that use a registry or write reports."""

from pathlib import Path
from typing import Annotated

import typer

Registry = Annotated[
    str | None,
    typer.Option(
        "--registry",
        metavar="HOST/PATH",
        help="Where images are published. Default: ENVBUILD_REGISTRY, else the matrix's 'registry'.",
    ),
]
Report = Annotated[
    Path | None, typer.Option("--report", dir_okay=False, help="Also write a self-contained HTML page here.")
]
Summary = Annotated[
    Path | None,
    typer.Option("--summary", dir_okay=False, help="Also append a Markdown table here, for a CI job's page."),
]
