"""envbuild schema"""

from typing import Annotated

import typer

from envbuild.cli.output import print_json

EXAMPLE = "Example: envbuild schema > envbuild.schema.json"


def command(
    component: Annotated[
        bool, typer.Option("--component", help="Of a component file, not of a matrix.")
    ] = False,
) -> None:
    """Print the JSON Schema of a matrix, for an editor to check and complete it with."""
    from envbuild.base.parsing.json_schema import json_schema
    from envbuild.matrix.component import Component
    from envbuild.matrix.schema import MatrixFile

    print_json(json_schema(Component if component else MatrixFile))
