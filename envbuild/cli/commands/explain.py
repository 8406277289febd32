"""envbuild explain"""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.output import print_json
from envbuild.errors import InputError

EXAMPLE = "Example: envbuild run cpu -- python train.py 2>&1 | envbuild explain"


def command(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", show_default=False, help="A log. Default: stdin."),
    ] = None,
    matrix: options.Matrix = None,
    as_json: options.Json = False,
) -> None:
    """Give the cause and the fix of the errors in a log."""
    from envbuild.features.diagnose.explain.knowledge import load_knowledge
    from envbuild.features.diagnose.explain.search import blocks, search
    from envbuild.matrix.load import find_matrix

    knowledge = load_knowledge(find_matrix(matrix).path)
    path = None if str(file) == "-" else file
    # Check the path here, since typer 0.29.1 would reject "-" as a missing file.
    if path and (path.is_dir() or not path.exists()):
        raise InputError(f"there is no file {path}", "Name a log, or pipe one in.")
    if not path and sys.stdin.isatty():
        say("Paste the log, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as log:
        findings = search(blocks(log), knowledge)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    elif findings:
        print("\n\n".join(f"Line {f.line}: {f.text}\n  Cause: {f.cause}\n  Fix: {f.fix}" for f in findings))
    if not findings:
        say("envbuild does not know any error in this text. `envbuild doctor ENV` checks the machine.")
        raise typer.Exit(1)
