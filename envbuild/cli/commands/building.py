"""build, test, verify and render."""

import re
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.output import print_differences, print_json
from envbuild.cli.section import Command, Section
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.verification import Verified

section = Section("Build and test images")


class BuilderChoice(str, Enum):
    """The values of `--builder`."""

    direct = "direct"
    dockerfile = "dockerfile"


class CheckingParser(Command):
    """Keeps the words after `--` for the checks, in the context's `obj`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.obj = tuple(args[end + 1 :])
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGUMENT...]"]


@section.command("build", example="envbuild build cpu --junit results.xml", parser=CheckingParser)
def build(
    context: typer.Context,
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    bundle: Annotated[
        Path | None,
        typer.Option(
            "--bundle",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Build from a file that `envbuild bundle` wrote, in place of a matrix.",
        ),
    ] = None,
    jobs: Annotated[
        int,
        typer.Option("--jobs", "-j", metavar="N", min=1, max=64, help="Build N environments at once."),
    ] = 1,
    no_test: Annotated[bool, typer.Option("--no-test", help="Do not run the checks.")] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Run every step again, and pull nothing.")
    ] = False,
    builder: Annotated[
        BuilderChoice,
        typer.Option("--builder", help="Who writes the layers: envbuild, or the engine from the Dockerfile."),
    ] = BuilderChoice.direct,
    registry: options.Registry = None,
    no_pull: Annotated[
        bool, typer.Option("--no-pull", help="Build an image even if the registry has it.")
    ] = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
    data: options.Data = None,
    require: options.Require = None,
    as_json: options.Json = False,
    junit: options.Junit = None,
    report: options.Report = None,
    summary: options.Summary = None,
) -> None:
    """Lock, build and check images.

    An image that is up to date is only checked, and one that the registry has is pulled. A build removes the
    environment's older images, except the most recent one and those that you have tagged.

    Arguments after `--` go to the checks with `project: true`, as with `test`.
    """
    from envbuild import pipeline
    from envbuild.cli.outcomes import finish
    from envbuild.publish.names import registry_of
    from envbuild.workspace import open_workspace

    if bundle and (matrix or registry):
        raise InputError("--bundle goes with neither --matrix nor --registry", "Give one or the other.")
    if no_test and context.obj:
        raise InputError("--no-test runs no check to take the arguments after --", "Give one or the other.")
    checks = None
    if not no_test:
        from envbuild.check.runner import CheckOptions

        checks = CheckOptions(data=data, require_gpu=require is not None, arguments=context.obj)
    if bundle:
        from envbuild.publish.bundle.reader import open_bundle

        opened = open_bundle(bundle, offline=offline)
        everything = everything or not names
    else:
        opened = open_workspace(matrix, locked=locked, offline=offline)
    with opened as workspace:
        outcomes = pipeline.build(
            workspace,
            options.named_or_all(workspace.plan, names, everything, platform),
            checks,
            no_cache=no_cache,
            registry=None if no_pull or bundle else registry_of(workspace, registry),
            jobs=jobs,
            builder=builder.value,
        )
        finish(workspace, outcomes, as_json=as_json, junit=junit, report=report, summary=summary)


@section.command("test", example="envbuild test cpu --check lenet --data ~/mnist", parser=CheckingParser)
def test(
    context: typer.Context,
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    check: Annotated[
        list[str] | None,
        typer.Option(
            "--check",
            metavar="NAME",
            help="Run only this check and those that it comes after. It may be repeated.",
        ),
    ] = None,
    data: options.Data = None,
    keep: Annotated[
        Path | None,
        typer.Option(
            "--keep", metavar="DIR", file_okay=False, help="Save what the checks made, in DIR/ENV/CHECK/."
        ),
    ] = None,
    require: options.Require = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    junit: options.Junit = None,
    report: options.Report = None,
    summary: options.Summary = None,
) -> None:
    """Run the checks on images that are already built.

    An image that no longer matches the matrix, the lock or your files is checked too, and reported as stale.
    That is an error, unless you chose the image with `pull --tag`.

    Arguments after `--` go to the checks with `project: true`, as "$@". Only the checks that use them then
    run, and the result does not count for `push`.

    In place of ENV, give HOST/PATH/NAME:TAG to pull and check a published image, with no matrix.
    """
    from envbuild import pipeline
    from envbuild.check.runner import CheckOptions
    from envbuild.cli.outcomes import finish
    from envbuild.workspace import open_workspace

    checks = CheckOptions(
        only=tuple(check or ()), data=data, require_gpu=require is not None, keep=keep, arguments=context.obj
    )
    if published := options.published_name(names, matrix, everything):
        from envbuild.publish.by_name import open_published

        opened, names = open_published(published, platform, offline=offline), None
    else:
        opened = open_workspace(matrix, locked=locked, offline=offline)
    with opened as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        outcomes = pipeline.test(workspace, environments, checks)
        finish(workspace, outcomes, as_json=as_json, junit=junit, report=report, summary=summary)


@section.command("verify", example="envbuild verify cpu")
def verify(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    registry: Annotated[
        str | None,
        typer.Option(
            "--registry",
            metavar="HOST/PATH",
            help="Compare with the image that is published there.",
        ),
    ] = None,
    fingerprint: Annotated[
        str | None,
        typer.Option(
            "--fingerprint",
            metavar="HASH",
            help="Also require this fingerprint, such as one that another machine reported.",
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Rebuild an image with no cache, and compare it with the one that exists.

    It exits 1 if they differ. The rebuild never replaces the image.
    """
    from envbuild.publish.names import registry_of
    from envbuild.verification import verify_environment
    from envbuild.workspace import open_workspace

    if fingerprint is not None and not re.fullmatch("sha256:[0-9a-f]{64}", fingerprint):
        raise InputError(f"{fingerprint!r} is not a fingerprint", "Give sha256: and all 64 hex digits.")
    if registry and offline:
        raise InputError("--registry needs the network, which --offline forbids", "Give one or the other.")
    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        pull_from = registry_of(workspace, registry) if registry else None
        results = [verify_environment(workspace, one, pull_from, fingerprint) for one in environments]
    for one in results:
        if one.error:
            say(f"{'allowed failure' if one.allowed_failure else 'error'}: {one.error}")
        elif not as_json:
            _print_verified(one)
    if as_json:
        print_json([one.as_json() for one in results])
    raise typer.Exit(max(one.exit_status for one in results))


def _print_verified(one: "Verified") -> None:
    assert one.judged and one.result
    result = one.result
    print(f"{one.image}: the rebuild {'matches' if result.matches else 'DIFFERS'}, by {result.compared}")
    for title, old, new in (
        ("id", one.judged.id, result.rebuilt_id),
        ("fingerprint", result.fingerprint, result.rebuilt_fingerprint),
    ):
        print(f"  {title:<12} {old}")
        if new != old:
            print(f"  {'rebuilt':>12} {new}")
    print_differences(result.differences)


@section.command("render", example="envbuild render cpu --context cpu-context")
def render(
    names: options.NamesOrEvery = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="The folder for the Dockerfiles. Default: dockerfiles/rendered.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if a Dockerfile is out of date.")
    ] = False,
    context: Annotated[
        Path | None,
        typer.Option(
            "--context",
            metavar="DIR",
            help="Write a folder for `docker build`. Several environments get one each, and a bake file.",
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Write the Dockerfiles, or whole build contexts.

    With no name, it renders every environment. Dockerfiles are written for every platform, unless you give
    one.
    """
    from envbuild.publish.dockerfiles import check_dockerfiles, write_contexts, write_dockerfiles
    from envbuild.workspace import open_workspace
    from envbuild.workspace.trust.gate import inside

    if context and (check or output):
        raise InputError("--context goes with neither --check nor --output", "Give one or the other.")
    folder = context or output or inside(Path(), "dockerfiles/rendered")
    with open_workspace(matrix, locked=locked or check, offline=offline) as workspace:
        if context or platform is not None:
            environments = options.select(workspace.plan, names, platform)
        else:
            environments = workspace.plan.every_platform(names or ())
        if check:
            check_dockerfiles(workspace, environments, folder)
            return
        write = write_contexts if context else write_dockerfiles
        for path in write(workspace, environments, folder):
            print(path)
