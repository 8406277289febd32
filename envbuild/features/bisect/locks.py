"""Lock an environment as of any day, in memory."""

import datetime
import io
from contextlib import redirect_stderr
from dataclasses import replace

from envbuild.base.hashing import digest
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, lock_environment
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI
from envbuild.workspace import Workspace


def identity(locked: Locked) -> str:
    """Return a hash that is equal for locks with the same files, whatever their dates."""
    return digest(*sorted(f"{group} {file.sha256}" for group, file in locked.entries()))


def moves_conda(environment: Environment) -> bool:
    """Return whether conda's date moves along with PyPI's.

    It does if the matrix gives conda a date. A matrix that has no date at all has not chosen, and then it
    moves if the environment has conda packages of its own.
    """
    has_own = any(layer.settings.specs(CONDA) for layer in environment.layers if not layer.version)
    return bool(environment.conda_as_of) or (has_own and not environment.as_of)


class DatedLocks:
    """Resolves the dated sources anew for each day. All else stays as the user's lock has it."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self.resolvers = workspace.resolvers()
        self.sources = (CONDA.name, PYPI.name) if moves_conda(environment) else (PYPI.name,)
        self._environment = environment
        entries = lock_file.inherited(workspace.matrix.parents) | workspace.lock
        self._siblings = [self._undated(one) for name, one in entries.items() if name != environment.key]
        self._fixed = self._undated(entries.get(environment.key, Locked({})))
        self._locks: dict[datetime.date, Locked] = {}

    def environment(self, day: datetime.date) -> Environment:
        # Without an origin, a conflict is reported at once, with no search for the edits that would end it.
        conda_day = day if CONDA.name in self.sources else None
        return replace(self._environment, as_of=day, conda_as_of=conda_day, origin=None)

    def lock(self, day: datetime.date) -> Locked:
        """Return the day's lock, or raise InputError if there is none."""
        if day not in self._locks:
            # The resolvers' notices are about locks that the user will not get.
            with redirect_stderr(io.StringIO()):
                self._locks[day] = locked = lock_environment(
                    self.environment(day), self._fixed, self._siblings, Upgrade(), self.resolvers
                )
            self._fixed = self._undated(locked)
        return self._locks[day]

    def _undated(self, locked: Locked) -> Locked:
        sections = {name: one for name, one in locked.sections.items() if name not in self.sources}
        return replace(locked, sections=sections)
