"""Render outcomes as one self-contained HTML page, with no scripts and no external files."""

from collections.abc import Sequence

import jinja2

from envbuild import __version__
from envbuild.base import logs
from envbuild.base.progress import human_size
from envbuild.check.result import CheckResult, Outcome
from envbuild.features.ci.report import curve, words
from envbuild.features.ci.report.layer_sizes import LayerSizes, users_of

_LOG_LINES = 200
_COLOURS = 6


def page(title: str, outcomes: Sequence[Outcome], stacks: LayerSizes) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"size": human_size, "details": words.details, "log": _log, "plain": logs.printable}
    templates.filters["environment"] = words.title
    users = users_of(stacks)
    shared = [layer for layer, names in users.items() if len(names) > 1]
    totals = {name: sum(layer.size for layer in layers) for name, layers in stacks.items()}
    html = templates.get_template("page.html.j2").render(
        title=title,
        version=__version__,
        tally=words.tally(outcomes),
        outcomes=outcomes,
        columns=list(dict.fromkeys(check.name for outcome in outcomes for check in outcome.checks)),
        curves=[
            (outcome, check, name, drawn)
            for outcome in outcomes
            for check in outcome.checks
            for name, values in check.verdict.metrics.items()
            if (drawn := curve.curve_of(values))
        ],
        width=curve.WIDTH,
        height=curve.HEIGHT,
        stacks=stacks,
        users=users,
        colours={layer: f"shared{index % _COLOURS}" for index, layer in enumerate(shared)},
        totals=totals,
        longest=max([1, *totals.values()]),
    )
    # A check's JSON can contain an unpaired surrogate, which UTF-8 cannot encode.
    return html.encode(errors="replace").decode() + "\n"


def _log(check: CheckResult) -> str:
    if not check.log or not check.log.exists():
        return ""
    return "\n".join(logs.last_lines(check.log, _LOG_LINES))
