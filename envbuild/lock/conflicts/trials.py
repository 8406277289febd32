"""Resolve variations of an environment, within one time limit and without locking anything."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from envbuild.base.diagnostics import silenced
from envbuild.errors import HostError, InputError
from envbuild.lock.encoding import encode_request
from envbuild.lock.model import Locked
from envbuild.lock.requests import request_for, with_tools
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conflict import Conflict, OutOfTime, seconds_until
from envbuild.sources.model import Groups, Request, Section, Trial
from envbuild.sources.protocol import PackageSource
from envbuild.sources.pypi import PYPI
from envbuild.store.artifact import Artifact

SECONDS = 60
"""How long all the trials for one conflict may take."""
_SECONDS_FOR_MORE = 15
# A solver can spend minutes on the old releases of a single package, when another trial would take a second.
_SHARE_FOR_ONE = 0.4


@dataclass(frozen=True)
class Failure:
    """A request that its resolver found no solution for."""

    environment: Environment
    below: Locked
    source: PackageSource
    request: Request
    conflict: Conflict


class Trials:
    """Runs trial resolutions after a failure. Each method raises OutOfTime once no more can be run."""

    def __init__(
        self, failure: Failure, preferred: Sequence[Artifact], resolvers: Resolvers, seconds: int = SECONDS
    ) -> None:
        self._failure = failure
        self._preferred = preferred
        self._resolvers = resolvers
        self._start = time.monotonic()
        self._deadline = self._start + seconds
        self._seconds_for_one = seconds * _SHARE_FOR_ONE

    def hurry(self) -> None:
        """Shorten the time limit, because the user has one answer already."""
        self._deadline = min(self._deadline, self._start + _SECONDS_FOR_MORE)

    def probe(self, source: PackageSource, request: Request) -> Section | InputError:
        """Find only the versions for one request, or return why there are none."""
        try:
            return Section(request, self._resolve(source, request, quick=True))
        except InputError as error:
            return error

    def lock(self, environment: Environment) -> Locked | Failure | None:
        """Resolve an environment's conda and pip packages. None means an error other than a conflict."""
        locked = self._failure.below
        before = locked.section(CONDA.name)
        locked = replace(locked, sections={n: one for n, one in locked.sections.items() if n != CONDA.name})
        has_pip = any(layer.projects or layer.settings.specs(PYPI) for layer in environment.layers)
        for source in (CONDA, PYPI):
            try:
                request = with_tools(request_for(source, environment, locked), locked)
                if not request.specs:
                    continue
                is_same = encode_request(request) == encode_request(before.request)
                if source is CONDA and (is_same or request.is_answered_by(before)):
                    groups = before.groups
                else:
                    groups = self._resolve(source, request, quick=not has_pip)
            except Conflict as conflict:
                return Failure(environment, locked, source, request, conflict)
            except InputError:
                return None
            locked = replace(locked, sections={**locked.sections, source.name: Section(request, groups)})
        return locked

    def _resolve(self, source: PackageSource, request: Request, *, quick: bool) -> Groups:
        failure = self._failure
        preferred = self._preferred if request.keeps_versions_of(failure.request) else ()
        trial = Trial(min(self._deadline, time.monotonic() + self._seconds_for_one), quick)
        try:
            # A trial's notices are about packages that will not be locked.
            with silenced():
                return self._resolvers.packages(source, request, preferred, failure.below.base, trial)
        except OutOfTime as error:
            seconds_until(self._deadline)
            raise InputError("the trial took too long") from error
        except HostError as error:
            raise OutOfTime from error
