"""Finish `build`, `test`, `push` and `pull`: print the results, write the reports, and exit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from envbuild.base import logs
from envbuild.base.progress import say
from envbuild.check.result import ALLOWED, CheckResult, Outcome
from envbuild.cli.output import print_json, print_table
from envbuild.errors import BuildError, EnvbuildError
from envbuild.features.ci.report import words
from envbuild.features.ci.report.grid import grids
from envbuild.publish.result import Transferred
from envbuild.workspace import Workspace

_FAILED_TESTS = 10


def finish(
    workspace: Workspace,
    outcomes: Sequence[Outcome],
    *,
    as_json: bool,
    junit: Path | None,
    report: Path | None,
    summary: Path | None,
) -> None:
    """Print the outcomes of `build` or `test`, write the reports, and exit with the highest status.

    Call this while the workspace is open, since the HTML report asks the engine for the layers.
    """
    from envbuild.features.ci.report.write import write_reports

    matrix = workspace.location.path
    for text, error in _distinct_errors(outcomes).items():
        say(text)
        if isinstance(error, BuildError) and not error.is_diagnosed:  # It may quote a build step's output.
            _say_advice(str(error), matrix)
    for outcome in outcomes:
        for check in outcome.checks:
            if check.verdict.status == "failed":
                _say_failure(outcome, check, matrix)
    if as_json:
        print_json([outcome.as_json() for outcome in outcomes])
    else:
        print_table(words.HEADINGS, words.rows(outcomes))
        _print_grids(outcomes)
    write_reports(outcomes, lambda: workspace.engine, junit=junit, summary=summary, page=report)
    raise typer.Exit(max(outcome.exit_status for outcome in outcomes))


def finish_transfers(results: Sequence[Transferred], done: str, *, as_json: bool) -> None:
    """Print the results of `push` or `pull`, and exit. `done` is the word shown for a success."""
    for text in _distinct_errors(results):
        say(text)
    if as_json:
        print_json([result.as_json() for result in results])
    else:
        print_table(("Environment", "Result", "Details"), _transfer_rows(results, done))
    # Only errors set the exit status. A failed check either caused one, or the user allowed it.
    raise typer.Exit(max(result.exit_status if result.error else 0 for result in results))


def _distinct_errors(outcomes: Sequence[Outcome]) -> dict[str, EnvbuildError]:
    """Return the errors by the text that tells of each."""
    return {
        f"{ALLOWED if one.allowed_failure else 'error'}: {one.error}": one.error
        for one in outcomes
        if one.error
    }


def _print_grids(outcomes: Sequence[Outcome]) -> None:
    for grid in grids(outcomes):
        if len(grid.rows) > 1:
            print()
            rows = ((title, *(one.status if one else "-" for one in row)) for title, row in grid.rows.items())
            print_table((grid.entry, *grid.columns), rows)


def _say_failure(outcome: Outcome, check: CheckResult, matrix: Path) -> None:
    allowed = ", as it is allowed to" if outcome.allowed_failure else ""
    say(f"{outcome.image}: check {check.name} failed{allowed}: {check.verdict.reason}")
    failed = check.verdict.failed_tests
    for test in failed[:_FAILED_TESTS]:
        say(f"  {logs.shorten(test.title)}: {logs.shorten(test.gist)}")
    if len(failed) > _FAILED_TESTS:
        say(f"  and {len(failed) - _FAILED_TESTS} more")
    output = []
    if check.log:
        output = logs.last_lines(check.log, 200)
        # Tab-separated lines are a built-in check's raw output, which the reason already summarises.
        shown = [line for line in output[-10:] if "\t" not in line and line != "done"]
        if failed:  # The log's end would only list them again, so show where the first went wrong.
            details = [line for line in failed[0].details.splitlines() if line.strip()]
            shown = [logs.shorten(line) for line in details[-15:]] or shown
        say("".join(f"  | {line}\n" for line in shown) + f"Full log: {check.log}")
    _say_advice("\n".join([check.verdict.reason or "", *output]), matrix)


def _say_advice(text: str, matrix: Path) -> None:
    from envbuild.features.diagnose.explain import advice

    for paragraph in advice(text, matrix):
        say(paragraph)


def _transfer_rows(results: Sequence[Transferred], done: str) -> Iterator[tuple[str, ...]]:
    for result in results:
        if result.error:
            yield result.name, words.status(result, "failed"), result.error.cause.splitlines()[0]
            continue
        sent = "" if result.uploaded is None else f", {result.uploaded} of {result.layers} layers uploaded"
        yield result.name, done, words.image_details(result) + sent
        for tag in result.tags:
            yield "", "", tag
        if result.attachments:
            yield "", "", f"attached: {', '.join(result.attachments)}"
        if result.publisher_checks:
            yield "", "", "The publisher says this of its checks, which envbuild has not verified:"
            for claim in result.publisher_checks:
                yield (
                    "",
                    "",
                    f"  {claim.name}: {claim.status}" + (f" ({claim.reason})" if claim.reason else ""),
                )
