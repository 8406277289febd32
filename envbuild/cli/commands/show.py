"""envbuild show"""

from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.progress import human_size, say
from envbuild.cli import options
from envbuild.cli.output import print_json, print_table

if TYPE_CHECKING:
    from envbuild.plan.model import Environment

EXAMPLE = "Example: envbuild show gpu-cuda101"


def command(
    name: options.OptionalName = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    files: Annotated[
        bool, typer.Option("--files", help="List the project's files, and why each is in the image or not.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show an environment's layers, versions and download sizes."""
    from envbuild.check.options import check_names
    from envbuild.lock.overview import data_summaries, layer_summary
    from envbuild.workspace import open_workspace
    from envbuild.workspace.trust.gate import as_lines

    with open_workspace(matrix) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        name = environment.name
        if files:
            _show_files(environment, as_json)
            return
        if why := workspace.why_stale(environment):
            say(f"Showing what is asked for, since the lock is out of date: {why}. Run `envbuild lock`.")
        locked = None if why else workspace.lock[environment.key]
        asked = workspace.accesses()
    layers = [layer_summary(layer, locked) for layer in environment.layers if not layer.data]
    data = data_summaries(environment, locked)
    checks = check_names(environment, locked)
    if as_json:
        variables = dict(environment.variables)
        print_json(
            {
                "name": name,
                "image": environment.image,
                "platform": str(environment.platform),
                "layers": layers,
                "data": data,
                "env": variables,
                "checks": checks,
            }
        )
        return
    platform_note = "" if environment.platforms == (LINUX_AMD64,) else f", for {environment.platform}"
    print(
        environment.image
        + platform_note
        + (f", with PyPI as of {environment.as_of}" if environment.as_of else "")
    )
    rows = (
        (
            layer["name"],
            layer["version"] or "",
            human_size(layer["download"]) if locked else "",
            _brief(layer["packages"]),
        )
        for layer in layers
    )
    print_table(("Layer", "Version", "Download", "Packages"), rows)
    for one in data:
        commit = f" at {one['commit'][:12]}" if one["commit"] else ""
        size = f", {human_size(one['download'])}" if one["download"] else ""
        print(f"{one['path']}: {one['origin']}{commit}{size}, {'in a layer' if one['layer'] else 'mounted'}")
    print("Checks: " + ", ".join(checks))
    if asked:
        print(f"The matrix needs your trust to:{as_lines(asked)}")


def _show_files(environment: "Environment", as_json: bool) -> None:
    from envbuild.render.file_report import file_report

    rows = file_report(environment)
    if as_json:
        print_json({"name": environment.name, "files": rows})
    elif not rows:
        say(f"{environment.name} has no 'files' and no local project.")
    else:
        cells = ((row["path"], "in" if row["included"] else "out", row["for"], row["reason"]) for row in rows)
        print_table(("File", "Image", "For", "Because"), ([*map(str, row)] for row in cells))


def _brief(packages: list[str]) -> str:
    return ", ".join(packages[:20]) + (f" and {len(packages) - 20} more" if len(packages) > 20 else "")
