"""Start `revive` from a repository or its matrix, and leave the best matrix with its lock and its image."""

from dataclasses import dataclass, replace

from envbuild import pipeline
from envbuild.base.diagnostics import reported, warn
from envbuild.base.logs import shorten
from envbuild.base.progress import say
from envbuild.check import imports
from envbuild.check.code_uses import is_skipped
from envbuild.check.result import Outcome
from envbuild.errors import BuildError, HostError, InputError
from envbuild.features.revive.attempt import Attempt
from envbuild.features.revive.draft import MAIN, Draft
from envbuild.features.revive.guess.init import NOTHING_FOUND, propose
from envbuild.features.revive.lock_repairs import with_way_out
from envbuild.features.revive.loop import RepairLoop
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.runner import DraftRunner
from envbuild.lock.resolution import Unresolved
from envbuild.matrix.editing import MatrixText
from envbuild.matrix.load import load_matrix
from envbuild.project.code.codebase import Codebase, read_codebase
from envbuild.project.code.model import Need
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class Revival:
    """What `revive` ended with."""

    workspace: Workspace
    """That of the matrix that was written."""
    outcome: Outcome
    rounds: int
    left: list[str]
    """What still fails, in words. It is empty if the environment passes."""


def revive(workspace: Workspace, rounds: int) -> Revival:
    """Write or continue a workspace's matrix, and repair it. It and its lock are written once, at the end."""
    runner = DraftRunner(workspace)
    path = runner.path
    _ = workspace.engine  # Without one, nothing should be written.
    code = read_codebase(path.parent)
    if (data := runner.before[path]) is not None:
        draft, is_stated = existing_draft(MatrixText(path, data), code), True
    elif proposal := propose(path, offline=False):
        draft, is_stated = proposal.draft, proposal.python_is_stated
    else:
        raise InputError(
            f"{path.parent.absolute()} has {NOTHING_FOUND}", "Run `envbuild revive` in the repository."
        )
    packages = Packages(code, workspace.connections, runner.resolvers)
    loop = RepairLoop(runner, packages, rounds, python_is_stated=is_stated)
    best = loop.run(draft)
    runner.report_diagnostics(best.draft)
    if isinstance(error := best.error, HostError):
        if data is None:
            runner.save(draft)  # The way out may be an edit of it.
        raise with_way_out(error, best.environment, path)
    outcome, left = _explained(best, runner), [fault.evidence for fault in best.faults]
    if outcome.error and not left:
        left = [outcome.error.cause]
    passed = [one.name for one in outcome.checks if one.verdict.status == "passed"]
    if not left and imports.NAME not in passed:
        left = ["the check imports did not run"]
        outcome = replace(outcome, error=BuildError(left[0], "Add 'python' to the environment's components."))
    final = best.draft.with_failures([shorten(text, 300) for text in left])
    if outcome.id and (last := runner.try_lock(final)).locked and last.environment:
        # A later round's image may have taken the tag.
        pipeline.build(runner.workspace, [last.environment], None)
    runner.save(final)
    if loop.is_out_of_rounds:
        warn(
            "out-of-rounds",
            f"all {rounds} rounds are used. Run `envbuild revive` again to go on from this matrix.",
        )
    outcome = replace(outcome, warnings=reported(best.environment.key if best.environment else outcome.name))
    return Revival(runner.workspace, outcome, loop.rounds, left)


def existing_draft(matrix: MatrixText, code: Codebase) -> Draft:
    """Return the draft of a matrix that is there already."""
    path = matrix.file
    environments = load_matrix(path, matrix.text).spec.environments
    name = MAIN if MAIN in environments or len(environments) != 1 else next(iter(environments))
    if name not in environments or "{" in name:
        raise InputError(f"{path} has no environment '{MAIN}'", "Remove the file, or name a new one with -m.")
    settings = environments[name].imports
    required = (use for use in code.uses if use.need is Need.REQUIRED)
    if not settings.enabled or settings.only or any(is_skipped(use, settings) for use in required):
        cause = f"{path} limits the check imports, with which `revive` proves its work"
        raise InputError(cause, "Write 'imports: {code: .}' there, or name a new file with -m.")
    matrix.require_editable()
    draft = Draft(matrix, name)
    say(f"Going on from {path}")
    if draft.values("imports"):
        draft = draft.unset(["imports"])  # It only says `true`.
    return draft if settings.code else draft.checking_code()


def _explained(attempt: Attempt, runner: DraftRunner) -> Outcome:
    """Return an attempt's outcome. A conflict is told as `lock` tells it, and any error has status 1."""
    error, name = attempt.error, attempt.draft.environment
    if isinstance(error, Unresolved):
        error = runner.try_lock(attempt.draft).error
    if isinstance(error, Unresolved):
        error = error.explained()
    outcome = attempt.outcome or Outcome(name, attempt.environment.image if attempt.environment else name)
    return replace(outcome, error=BuildError(error.cause, error.way_out) if error else None)
