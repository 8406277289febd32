"""list, show, tree, outdated, diff and sbom."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from envbuild.base.diagnostics import warn
from envbuild.base.logs import printable, some_of
from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.progress import human_size, say
from envbuild.cli import options
from envbuild.cli.output import print_differences, print_json, print_table, warnings_of
from envbuild.cli.section import Section
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.lock.outdated import Outdated
    from envbuild.plan.model import Environment

section = Section("See what is inside")

_SHOWN_PACKAGES = 20
_SHOWN_HOLDS = 2


@section.command("list", example="envbuild list --json")
def list_environments(matrix: options.Matrix = None, as_json: options.Json = False) -> None:
    """List the matrix's environments, with their images, platforms and components."""
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environments = workspace.plan.select(())
    if as_json:
        print_json([_list_object(one) for one in environments])
    else:
        print_table(("Environment", "Image", "Platforms", "Components"), map(_list_row, environments))


def _list_object(environment: "Environment") -> dict[str, Any]:
    return {
        "name": environment.name,
        "image": environment.image,
        "components": environment.components,
        "axes": dict(environment.axes),
        "allow_failure": environment.allow_failure,
        "platforms": [str(platform) for platform in environment.platforms],
        "warnings": warnings_of(environment),
    }


def _list_row(environment: "Environment") -> tuple[str, ...]:
    platforms = ", ".join(platform.architecture for platform in environment.platforms)
    versions = environment.components | dict(environment.axes)
    components = ", ".join(f"{name} {version}" for name, version in versions.items())
    if environment.allow_failure:
        components += " (may fail)"
    return environment.name, environment.image, platforms, components


@section.command("show", example="envbuild show gpu-cuda101")
def show(
    name: options.Name = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    files: Annotated[
        bool, typer.Option("--files", help="List the project's files, and why each is in the image or not.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show an environment's layers, versions and download sizes."""
    from envbuild.check.selection import check_names
    from envbuild.lock.overview import data_summaries, layer_summary
    from envbuild.workspace import open_workspace
    from envbuild.workspace.trust.gate import as_lines

    with open_workspace(matrix) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        if files:
            _show_files(environment, as_json)
            return
        if why := workspace.why_stale(environment):
            warn(
                "stale-lock",
                f"showing what is asked for, since the lock is out of date: {why}. Run `envbuild lock`.",
            )
        locked = None if why else workspace.lock[environment.key]
        asked = workspace.accesses()
    overview = {
        "name": environment.name,
        "image": environment.image,
        "platform": str(environment.platform),
        "layers": [layer_summary(layer, locked) for layer in environment.layers if not layer.data],
        "data": data_summaries(environment, locked),
        "env": dict(environment.variables),
        "checks": check_names(environment, locked),
        "warnings": warnings_of(environment),
    }
    if as_json:
        print_json(overview)
        return
    _print_overview(environment, overview, with_sizes=locked is not None)
    if asked:
        print(f"The matrix needs your trust to:{as_lines(asked)}")


def _print_overview(environment: "Environment", overview: dict[str, Any], *, with_sizes: bool) -> None:
    title = environment.image
    if environment.platforms != (LINUX_AMD64,):
        title += f", for {environment.platform}"
    if environment.as_of:
        title += f", with PyPI as of {environment.as_of}"
    print(title)
    rows = []
    for layer in overview["layers"]:
        packages = some_of(layer["packages"], _SHOWN_PACKAGES)
        size = human_size(layer["download"]) if with_sizes else ""
        rows.append((layer["name"], layer["version"] or "", size, packages))
    print_table(("Layer", "Version", "Download", "Packages"), rows)
    for one in overview["data"]:
        commit = f" at {one['commit'][:12]}" if one["commit"] else ""
        size = f", {human_size(one['download'])}" if one["download"] else ""
        print(f"{one['path']}: {one['origin']}{commit}{size}, {'in a layer' if one['layer'] else 'mounted'}")
    print("Checks: " + ", ".join(overview["checks"]))


def _show_files(environment: "Environment", as_json: bool) -> None:
    from envbuild.render.files import file_report

    rows = file_report(environment)
    if as_json:
        print_json({"name": environment.name, "files": rows, "warnings": warnings_of(environment)})
    elif not rows:
        say(f"{environment.name} has no 'files' and no local project.")
    else:
        cells = ((row["path"], "in" if row["included"] else "out", row["for"], row["reason"]) for row in rows)
        print_table(("File", "Copied", "For", "Because"), ([*map(str, row)] for row in cells))


@section.command("tree", example="envbuild tree cpu --invert numpy")
def tree(
    name: options.Name = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    invert: Annotated[
        str | None,
        typer.Option(
            "--invert", metavar="PACKAGE", help="Show what needs this package. conda:NAME picks one source's."
        ),
    ] = None,
    depth: Annotated[
        int | None, typer.Option("--depth", metavar="N", min=0, help="Show no more than this many levels.")
    ] = None,
    base: Annotated[bool, typer.Option("--base", help="Also show the base system's packages.")] = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Show which of an environment's packages need which, across Debian, conda and PyPI.

    Your own packages come first, and then each component's. The JSON has the whole graph, or with --invert
    the package and all that need it.
    """
    from envbuild.cli.tree import inverted_lines, print_lines, tree_lines
    from envbuild.lock.graph import find_packages, needing
    from envbuild.workspace import open_workspace

    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        graph = workspace.graph(environment)
    chosen = None if invert is None else find_packages(graph, invert)
    if as_json:
        shown = graph if chosen is None else needing(graph, chosen)
        print_json(_packages_object(environment, [shown[key].as_json() for key in sorted(shown)]))
    elif chosen is None:
        print_lines(tree_lines(graph, environment.layers, depth, with_base=base))
    else:
        print_lines(inverted_lines(graph, chosen, depth))


def _packages_object(environment: "Environment", packages: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "name": environment.name,
        "platform": str(environment.platform),
        "packages": packages,
        "warnings": warnings_of(environment),
    }


@section.command("outdated", example="envbuild outdated cpu-latest")
def outdated(
    names: options.NamesOrEvery = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    as_json: options.Json = False,
) -> None:
    """List the locked packages that have newer releases, and say what holds them back.

    Upgrade is the version that `envbuild lock --upgrade` would give. Newest is the last release in the
    package's own archive, channel or index, without pre-releases and yanked files. The lock is never changed.
    """
    from envbuild.lock.diff import environments_cell
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environments = options.select(workspace.plan, names, platform)
        found = workspace.outdated(environments)
    if as_json:
        print_json([_packages_object(one, [row.as_json() for row in found[one.key]]) for one in environments])
        return
    by_package: dict[tuple[str, str], dict[tuple[str, ...], list[str]]] = {}
    for key, rows in found.items():
        for row in rows:
            by_package.setdefault((row.source, row.name), {}).setdefault(_outdated_row(row), []).append(key)
    shared = {cells: keys for some in by_package.values() for cells, keys in some.items()}
    headings = ("Package", "Locked", "Upgrade", "Newest", "Held back by")
    if not shared:
        say("No package has a newer release")
    elif len(found) == 1:
        print_table(headings, shared)
    else:
        print_table(
            ("Environment", *headings), ((environments_cell(keys), *row) for row, keys in shared.items())
        )


def _outdated_row(row: "Outdated") -> tuple[str, ...]:
    held_by = "; ".join(row.held_by[:_SHOWN_HOLDS])
    if len(row.held_by) > _SHOWN_HOLDS:
        held_by += f"; and {len(row.held_by) - _SHOWN_HOLDS} more"
    cells = f"{row.source} {row.name}", row.locked, row.upgrade or "dropped", row.newest, held_by
    return tuple(map(printable, cells))


@section.command("diff", example="envbuild diff old.lock envbuild.lock")
def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="An environment, an image or a lock file.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another of the same kind.")],
    matrix: options.Matrix = None,
    as_json: options.Json = False,
) -> None:
    """Compare two images' files, or two locks' packages.

    A and B are both lock files, or else each is an environment or an image. It exits 1 if they differ.
    """
    are_locks = [side.endswith(".lock") or Path(side).is_file() for side in (a, b)]
    if any(are_locks) and not all(are_locks):
        raise InputError("a lock cannot be compared with an image", "Name two locks, or two images.")
    differ = _diff_locks(Path(a), Path(b), as_json) if all(are_locks) else _diff_images(a, b, matrix, as_json)
    raise typer.Exit(int(differ))


def _diff_locks(a: Path, b: Path, as_json: bool) -> bool:
    from envbuild.lock.diff import changes, print_changes
    from envbuild.lock.file import read_lock

    for path in (a, b):
        if not path.is_file():
            raise InputError(f"there is no lock {path}", "Check the path.")
    found = list(changes(read_lock(a), read_lock(b)))
    if as_json:
        print_json([asdict(change) for change in found])
    elif found:
        print_changes(found, sys.stdout)
    else:
        print("The locks hold the same files.")
    return bool(found)


def _diff_images(a: str, b: str, matrix: Path | None, as_json: bool) -> bool:
    from envbuild.image.contents import differences
    from envbuild.workspace import open_workspace
    from envbuild.workspace.images import contents_of

    with open_workspace(matrix) as workspace:
        old, new = contents_of(workspace, [a, b])
    found = list(differences(old, new))
    if as_json:
        print_json([asdict(difference) for difference in found])
    elif found:
        print_differences(found)
    else:
        print(f"The images have the same files, and the fingerprint {old.fingerprint}")
    return bool(found)


@section.command("sbom", example="envbuild sbom cpu -o cpu.cdx.json")
def sbom(
    name: options.NameOrImage = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="Write to this file or folder, not to stdout."),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """List an environment's packages, hashes and licences as CycloneDX JSON."""
    from envbuild.base import atomic
    from envbuild.image.sbom import sbom
    from envbuild.publish import destinations
    from envbuild.workspace import open_workspace

    if published := options.published_name([name], matrix):
        from envbuild.publish.by_name import published_sbom

        image, text = published_sbom(published, platform, offline=offline)
    else:
        with open_workspace(matrix, locked=locked, offline=offline) as workspace:
            environment = options.named_or_only(workspace.plan, name, platform)
            workspace.ensure_locked([environment])
            entry, recipe = workspace.lock[environment.key], workspace.recipe(environment)
            image, text = environment.image, sbom(environment, entry, recipe, workspace.connections)
    if output:
        path = destinations.file_for(output, f"{destinations.stem_of(image)}.cdx.json")
        atomic.write_text(destinations.writable(path, destinations.SBOM), text)
        say(f"Wrote {path}")
    else:
        print(text, end="")
