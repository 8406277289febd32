"""How `build`, `test`, `push` and `pull` end: the table or JSON, the reports, and the exit status."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from envbuild import atomic, logs
from envbuild.check.junit import junit_xml
from envbuild.check.result import CheckResult, Outcome
from envbuild.cli.output import print_json, print_table
from envbuild.progress import human_size, say
from envbuild.publish.result import Transferred


def finish(outcomes: Sequence[Outcome], *, as_json: bool, junit: Path | None) -> None:
    _say_failures(outcomes)
    if as_json:
        print_json([outcome.as_json() for outcome in outcomes])
    else:
        print_table(("Environment", "Check", "Result", "Time", "Details"), _rows(outcomes))
    if junit:
        atomic.write_text(junit, junit_xml(outcomes))
    raise typer.Exit(max(outcome.exit_status for outcome in outcomes))


def finish_transfers(results: Sequence[Transferred], done: str, *, as_json: bool) -> None:
    _say_errors(results)
    if as_json:
        print_json([result.as_json() for result in results])
    else:
        print_table(("Environment", "Result", "Details"), _transfer_rows(results, done))
    # A failed check counts for nothing here: it was refused, or the user allowed it.
    raise typer.Exit(max(result.error.exit_status if result.error else 0 for result in results))


def _transfer_rows(results: Sequence[Transferred], done: str) -> Iterator[tuple[str, ...]]:
    for result in results:
        if result.error:
            yield result.name, "failed", result.error.cause.splitlines()[0]
            continue
        sent = "" if result.uploaded is None else f", {result.uploaded} of {result.layers} layers uploaded"
        yield result.name, done, _image_details(result) + sent
        for tag in result.tags:
            yield "", "", tag


def _image_details(outcome: Outcome) -> str:
    return f"{outcome.image}, {human_size(outcome.size or 0)}, {str(outcome.id)[:19]}"


def _say_errors(outcomes: Sequence[Outcome]) -> None:
    for message in dict.fromkeys(str(outcome.error) for outcome in outcomes if outcome.error):
        say(f"error: {message}")


def _say_failures(outcomes: Sequence[Outcome]) -> None:
    _say_errors(outcomes)
    for outcome in outcomes:
        for check in outcome.checks:
            if check.verdict.status == "failed":
                say(f"{outcome.image}: check {check.name} failed: {check.verdict.reason}")
                if check.log:
                    # Tab-separated lines are a built-in check's raw findings, which the reason sums up.
                    lines = [
                        line for line in logs.last_lines(check.log, 10) if "\t" not in line and line != "done"
                    ]
                    say("".join(f"  | {line}\n" for line in lines) + f"Full log: {check.log}")


def _rows(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, ...]]:
    for outcome in outcomes:
        if outcome.id:
            yield outcome.name, "(image)", "ready", "", _image_details(outcome)
        for check in outcome.checks:
            yield outcome.name, check.name, check.verdict.status, f"{check.seconds:.1f} s", _details(check)
        if outcome.error:
            yield (
                outcome.name,
                "(checks)" if outcome.id else "(image)",
                "failed",
                "",
                outcome.error.cause.splitlines()[0],
            )


def _details(check: CheckResult) -> str:
    simple = (
        f"{name} {value}"
        for name, value in check.verdict.metrics.items()
        if not isinstance(value, list | dict)
    )
    return logs.printable(check.verdict.reason or ", ".join(simple))
