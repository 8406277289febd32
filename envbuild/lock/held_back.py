"""Find the newer releases that `as_of` keeps an upgrade from taking."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envbuild.base.diagnostics import silenced
from envbuild.errors import EnvbuildError
from envbuild.lock.environment import Upgrade
from envbuild.lock.model import Locked
from envbuild.lock.requests import request_for, with_tools
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conflict import OutOfTime
from envbuild.sources.model import Section, Trial
from envbuild.sources.protocol import PackageSource
from envbuild.sources.pypi import PYPI

_SECONDS = 60
_SHOWN = 8
_WAY_OUT = "To take newer releases, move as_of or remove it."


def held_back(
    environment: Environment, locked: Locked, upgrade: Upgrade, resolvers: Resolvers
) -> Iterator[str]:
    """Yield a notice for each source from which the upgrade would take other versions without its date."""
    for source, day in ((CONDA, environment.conda_as_of), (PYPI, environment.as_of)):
        if not day or not any(map(upgrade.covers, locked.section(source.name).installed().values())):
            continue
        start = f"{environment.key}: as_of {day}"
        try:
            newer = _newer(source, environment, locked, upgrade, resolvers)
        except (EnvbuildError, OutOfTime):
            yield f"{start} hides every {source.matrix_key} release after that day. {_WAY_OUT}"
            continue
        if newer:
            more = f" and {len(newer) - _SHOWN} more" if len(newer) > _SHOWN else ""
            yield f"{start} holds back {', '.join(newer[:_SHOWN])}{more}. {_WAY_OUT}"


def _newer(
    source: PackageSource, environment: Environment, locked: Locked, upgrade: Upgrade, resolvers: Resolvers
) -> Sequence[str]:
    """Resolve one source without a date, and describe each upgraded package that gets another version."""
    section = locked.section(source.name)
    undated = replace(environment, as_of=None, conda_as_of=None)
    request = with_tools(request_for(source, undated, locked), locked, [section])
    trial = Trial(time.monotonic() + _SECONDS, quick=True)
    staying = [file for file in section.installed().values() if not upgrade.covers(file)]
    # The resolver's notices are about packages that will not be locked.
    with silenced():
        newest = Section(
            request, resolvers.packages(source, request, staying, locked.base, trial)
        ).installed()
    return [
        f"{name} at {file.version} ({newest[name].version} is out)"
        for name, file in section.installed().items()
        if upgrade.covers(file) and name in newest and newest[name].version != file.version
    ]
