"""Format the outcomes and their warnings as Markdown."""

import re
from collections.abc import Iterable, Sequence

from envbuild.check.result import Outcome
from envbuild.features.ci.report import words

_MARKS = {"passed": "✅", "ready": "✅", "stale": "⚠️", "failed": "❌", "skipped": "⏭️"}


def summary(outcomes: Sequence[Outcome]) -> str:
    lines = [escaped(words.tally(outcomes)), "", _row(words.HEADINGS), "|---" * len(words.HEADINGS) + "|"]
    for name, check, status, *rest in words.rows(outcomes):
        lines.append(_row([name, check, f"{_MARKS[status]} {status}", *rest]))
    if warnings := words.warnings(outcomes):
        lines.append("")
    for one, names in warnings.items():
        lines.append(f"- {one.level.title()} for {escaped(', '.join(names))}: {escaped(one.message)}")
    return "\n".join(lines) + "\n\n"


def escaped(text: str) -> str:
    """Return the text on one line, escaped so that Markdown shows it literally.

    It uses HTML entities because, unlike backslashes, they also work inside a table cell.
    """
    return re.sub(r"[\\`*_~\[\]<>&|$@:#]", lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(map(escaped, cells)) + " |"
