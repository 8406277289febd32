"""Lay out a series that a check reported, such as its loss, as a line chart."""

from dataclasses import dataclass
from typing import Any

WIDTH, HEIGHT = 360, 160
_LARGEST = 1e300


@dataclass(frozen=True)
class Curve:
    """A line chart, with the limits of its vertical axis and the first and last values of the series."""

    points: str
    """The coordinates, in the format of an SVG polyline's `points` attribute."""
    bottom: float
    top: float
    first: float
    last: float


def curve_of(values: Any) -> Curve | None:
    """Return the chart of a metric, or None unless the metric is a list with at least two numbers.

    A step at which training diverged is reported as null, and is left out.
    """
    if not isinstance(values, list) or any(type(one) not in (int, float, type(None)) for one in values):
        return None
    known = {index: float(one) for index, one in enumerate(values) if one is not None and abs(one) < _LARGEST}
    if len(known) < 2:
        return None
    series = list(known.values())
    bottom, top = min(0.0, *series), max(0.0, *series)
    span = top - bottom or 1.0
    points = " ".join(
        f"{index / (len(values) - 1) * WIDTH:.1f},{(top - value) / span * HEIGHT:.1f}"
        for index, value in known.items()
    )
    return Curve(points, bottom, top, series[0], series[-1])
