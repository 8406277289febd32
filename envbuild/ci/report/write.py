"""Write the reports that were asked for."""

from collections.abc import Sequence
from pathlib import Path

from envbuild import atomic
from envbuild.check.result import Outcome
from envbuild.ci.report import markdown
from envbuild.ci.report.layers import Stacks, read_stacks
from envbuild.errors import HostError
from envbuild.progress import say
from envbuild.workspace import Workspace


def write_page(path: Path, workspace: Workspace, outcomes: Sequence[Outcome]) -> None:
    from envbuild.ci.report.page import page

    stacks: Stacks = {}
    try:
        if any(outcome.id for outcome in outcomes):
            stacks = read_stacks(workspace.engine, outcomes)
    except HostError as error:
        # A report is most wanted when things have gone wrong.
        say(f"{path} will not show the layers: {error.cause}")
    title = outcomes[0].image.rpartition(":")[0]
    atomic.write_text(path, page(title, outcomes, stacks))


def append_summary(path: Path, outcomes: Sequence[Outcome]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="replace") as file:
        file.write(markdown.summary(outcomes))
