"""Write the reports that were asked for."""

from collections.abc import Callable, Sequence
from pathlib import Path

from envbuild.base import atomic
from envbuild.base.diagnostics import warn
from envbuild.check.result import Outcome
from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.features.ci.report import markdown
from envbuild.publish import destinations


def write_reports(
    outcomes: Sequence[Outcome],
    engine: Callable[[], Engine],
    *,
    junit: Path | None,
    summary: Path | None,
    page: Path | None,
) -> None:
    """Write each report for which a path is given. The Markdown summary is appended to its file.

    `engine` is called only for the HTML page, which shows the images' layers.
    """
    if junit:
        from envbuild.features.ci.report.junit import junit_xml

        atomic.write_text(destinations.writable(junit, destinations.REPORT), junit_xml(outcomes))
    if summary:
        summary.parent.mkdir(parents=True, exist_ok=True)
        with destinations.appendable(summary).open("a", encoding="utf-8", errors="replace") as file:
            file.write(markdown.summary(outcomes))
    if page:
        _write_page(page, engine, outcomes)


def _write_page(path: Path, engine: Callable[[], Engine], outcomes: Sequence[Outcome]) -> None:
    from envbuild.features.ci.report.page import LayerSizes, page, read_layer_sizes

    stacks: LayerSizes = {}
    try:
        if any(outcome.id for outcome in outcomes):
            stacks = read_layer_sizes(engine(), outcomes)
    except HostError as error:
        # Write the page anyway, since a report is most useful when something has gone wrong.
        warn("report-without-layers", f"{path} will not show the layers: {error.cause}")
    title = outcomes[0].image.rpartition(":")[0]
    atomic.write_text(destinations.writable(path, destinations.REPORT), page(title, outcomes, stacks))
