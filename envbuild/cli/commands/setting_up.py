"""init, revive, trust and schema."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.output import print_json
from envbuild.cli.section import Section
from envbuild.errors import InputError, MatrixError

section = Section("Set up a project")

NewMatrix = Annotated[
    Path | None,
    typer.Option("--matrix", "-m", metavar="FILE", help="The matrix to write. Default: envbuild.yaml here."),
]


@section.command("init", example="envbuild init")
def init(matrix: NewMatrix = None, offline: options.Offline = False) -> None:
    """Write a new matrix, from this folder's tox or nox settings, dependency files and code."""
    from envbuild.features.edit import saving
    from envbuild.features.revive.guess.init import first_matrix, of_repository
    from envbuild.matrix.load import LOCAL_MATRIX, load_matrix
    from envbuild.plan.planner import make_plan
    from envbuild.workspace.trust import gate

    path = matrix or LOCAL_MATRIX
    option = f" -m {shlex.quote(str(path))}" if matrix else ""
    if not path.exists():
        gate.require(path, of_repository(path), f"envbuild trust{option}")
    text, used = first_matrix(path, offline=offline)
    saving.save({path: None}, {path: text.encode()})
    origin = f", from {', '.join(used)}" if used else ""
    print(f"Wrote {path}{origin}. Edit it, then run: envbuild build --all{option}")
    try:
        make_plan(load_matrix(path))
    except MatrixError as error:
        say(f"Before it can build:\n{error}")


@section.command("revive", example="envbuild revive && envbuild run -- python train.py")
def revive(
    matrix: NewMatrix = None,
    rounds: Annotated[
        int, typer.Option("--rounds", metavar="N", min=1, help="The most images to build and check.")
    ] = 20,
    as_json: options.Json = False,
    junit: options.Junit = None,
    report: options.Report = None,
    summary: options.Summary = None,
) -> None:
    """Make this repository run again: write a matrix, build it, and repair it until its checks pass."""
    from envbuild.base.logs import printable
    from envbuild.cli.outcomes import finish
    from envbuild.features.revive.revival import revive
    from envbuild.matrix.load import LOCAL_MATRIX
    from envbuild.workspace import open_file

    path = matrix or LOCAL_MATRIX
    with open_file(path, offline=False) as workspace:
        revival = revive(workspace, rounds)
        count = "1 round" if revival.rounds == 1 else f"{revival.rounds} rounds"
        if revival.left:
            left = "".join(f"\n  {printable(text)}" for text in revival.left)
            say(f"Not revived, after {count}. {path} is the best matrix so far. What is left:{left}")
        else:
            say(f"Revived in {count}. {path} gives the reason for each choice.")
        finish(
            revival.workspace, [revival.outcome], as_json=as_json, junit=junit, report=report, summary=summary
        )


@section.command("trust", example="envbuild trust --show")
def trust(
    matrix: options.Matrix = None,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", metavar="FILE", help="Trust this bundle, in place of a matrix.")
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(
            "--image", metavar="HOST/PATH/NAME:TAG", help="Trust this published image, in place of a matrix."
        ),
    ] = None,
    platform: options.Platform = None,
    show: Annotated[bool, typer.Option("--show", help="Only show what it asks for.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Forget what it was allowed.")] = False,
    list_all: Annotated[bool, typer.Option("--list", help="List every trusted matrix.")] = False,
) -> None:
    """Allow what the matrix asks of this machine outside its folder."""
    from envbuild.features.trust import bundle_accesses, matrix_accesses, matrix_path, published_accesses
    from envbuild.publish.names import parse_name
    from envbuild.workspace.trust import gate, record
    from envbuild.workspace.trust.access import Access

    if show + revoke + list_all > 1:
        raise InputError("--show, --revoke and --list do not go together", "Give one of them.")
    if bundle and matrix:
        raise InputError("--bundle does not go with --matrix", "Give one or the other.")
    if image and (bundle or matrix):
        raise InputError("--image goes with neither --bundle nor --matrix", "Give one of them.")
    if platform and not image:
        raise InputError("--platform is only for --image", "Leave it out.")
    if list_all:
        lists = [
            f"{Access(name)}:{gate.as_lines(map(Access, texts))}"
            for name, texts in record.everything().items()
        ]
        print("\n".join(lists) or "No matrix is trusted.")
        return
    path = parse_name(image).repository if image else bundle or matrix_path(matrix, may_be_gone=revoke)
    if revoke:
        print(f"{path} is no longer trusted." if record.revoke(path) else f"{path} was not trusted.")
        return
    if isinstance(path, str):
        subject, asked = path, published_accesses(str(image), platform)
    else:
        subject = str(path) if path.exists() else f"The folder, which has no {path.name},"
        asked = bundle_accesses(path) if bundle else matrix_accesses(path)
    if not asked:
        print(f"{subject} asks for nothing that needs your trust.")
    elif show:
        allowed = record.allowed(path)
        if old := [one for one in asked if one.text in allowed]:
            print(f"{subject} is allowed to:{gate.as_lines(old)}")
        if new := [one for one in asked if one.text not in allowed]:
            print(f"{subject} is not yet allowed to:{gate.as_lines(new)}")
    else:
        record.allow(path, (one.text for one in asked))
        print(f"{subject} is now allowed to:{gate.as_lines(asked)}")


@section.command("schema", example="envbuild schema > envbuild.schema.json")
def schema(
    component: Annotated[
        bool, typer.Option("--component", help="Print the schema of a component's file instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of a matrix, for an editor to check and complete it with."""
    from envbuild.base.parsing.json_schema import json_schema
    from envbuild.matrix.component import Component
    from envbuild.matrix.schema import MatrixFile

    print_json(json_schema(Component if component else MatrixFile))
