"""Short descriptions of outcomes, shared by the terminal output and the reports."""

from collections.abc import Iterator, Sequence

from envbuild.base import logs
from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.progress import human_size
from envbuild.check.result import STALE, CheckResult, Outcome

HEADINGS = ("Environment", "Check", "Result", "Time", "Details")


def title(outcome: Outcome) -> str:
    """Return the environment's name, with the architecture unless that is amd64."""
    if outcome.platform == str(LINUX_AMD64):
        return outcome.name
    return f"{outcome.name} ({outcome.platform.partition('/')[2]})"


def rows(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, ...]]:
    for outcome in outcomes:
        if outcome.stale:
            yield title(outcome), "(image)", "stale", "", f"{image_details(outcome)}; {STALE}"
        elif outcome.id:
            yield title(outcome), "(image)", "ready", "", image_details(outcome)
        for check in outcome.checks:
            yield title(outcome), check.name, check.verdict.status, f"{check.seconds:.1f} s", details(check)
        if outcome.error:
            step = "(checks)" if outcome.id else "(image)"
            yield title(outcome), step, "failed", "", outcome.error.cause.splitlines()[0]


def image_details(outcome: Outcome) -> str:
    return f"{outcome.image}, {human_size(outcome.size or 0)}, {str(outcome.id)[:19]}"


def details(check: CheckResult) -> str:
    """Return the reason for a check's verdict, or its scalar metrics if there is no reason."""
    simple = (
        f"{name} {value}"
        for name, value in check.verdict.metrics.items()
        if not isinstance(value, list | dict)
    )
    return logs.printable(check.verdict.reason or ", ".join(simple))


def tally(outcomes: Sequence[Outcome]) -> str:
    """Return a line that counts the checks by status and names the unfinished and the stale environments."""
    statuses = [check.verdict.status for outcome in outcomes for check in outcome.checks]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped"))
    unfinished = ", ".join(title(outcome) for outcome in outcomes if outcome.error)
    stale = ", ".join(title(outcome) for outcome in outcomes if outcome.stale)
    return (
        (f"Checks: {counts}." if statuses else "No check ran.")
        + (f" Did not finish: {unfinished}." if unfinished else "")
        + (f" Checked on a stale image: {stale}." if stale else "")
    )
