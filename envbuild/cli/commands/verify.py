"""envbuild verify"""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.differences import print_differences
from envbuild.cli.output import print_json
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.verification import Verified

EXAMPLE = "Example: envbuild verify cpu"


def command(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    registry: Annotated[
        str | None, typer.Option("--registry", metavar="HOST/PATH", help="Judge the image published there.")
    ] = None,
    fingerprint: Annotated[
        str | None,
        typer.Option(
            "--fingerprint", metavar="HASH", help="The one that another machine reported; it must match."
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Rebuild from nothing, and compare with the image that exists. Exits 1 if they differ."""
    from envbuild.publish.names import registry_of
    from envbuild.verification import verify_environment
    from envbuild.workspace import open_workspace

    if fingerprint is not None and not re.fullmatch("sha256:[0-9a-f]{64}", fingerprint):
        raise InputError(f"{fingerprint!r} is not a fingerprint", "Give sha256: and all 64 hex digits.")
    if registry and offline:
        raise InputError("--registry needs the network, which --offline forbids", "Give one or the other.")
    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        pull_from = registry and registry_of(workspace, registry)
        results = [verify_environment(workspace, one, pull_from, fingerprint) for one in environments]
    for one in results:
        if one.error:
            say(f"error: {one.error}")
        elif not as_json:
            _print(one)
    if as_json:
        print_json([one.as_json() for one in results])
    raise typer.Exit(max(one.exit_status for one in results))


def _print(one: "Verified") -> None:
    assert one.judged and one.result
    result = one.result
    print(f"{one.image}: the rebuild {'matches' if result.matches else 'DIFFERS'}, by {result.compared}")
    for title, old, new in (
        ("id", one.judged.id, result.rebuilt_id),
        ("fingerprint", result.fingerprint, result.rebuilt_fingerprint),
    ):
        print(f"  {title:<12} {old}" + (f"\n  {'rebuilt':>12} {new}" if new != old else ""))
    print_differences(result.differences)
