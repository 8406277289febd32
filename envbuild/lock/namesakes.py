"""Find the PyPI namesakes of private packages in an entry that an earlier release locked.

Before 0.3.0 the best version won, whichever index had it. The lock does not show whether that went wrong, so
the indexes have to be asked.
"""

from dataclasses import replace

from envbuild.base.progress import say
from envbuild.errors import EnvbuildError
from envbuild.lock.environment import Upgrade
from envbuild.lock.model import Locked
from envbuild.lock.requests import request_for
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest


def may_hold_namesakes(locked: Locked) -> bool:
    request = locked.section(PYPI.name).request
    has_choice = isinstance(request, PypiRequest) and bool(request.options.extra_indexes)
    return has_choice and locked.is_before_0_3


def with_namesakes(
    upgrade: Upgrade, environment: Environment, locked: Locked | None, resolvers: Resolvers
) -> Upgrade:
    """Return the upgrade, extended to the entry's namesakes."""
    if not locked or not may_hold_namesakes(locked):
        return upgrade
    try:
        request = request_for(PYPI, environment, locked)
        if not isinstance(request, PypiRequest):
            return upgrade
        names = resolvers.namesakes(request, locked.section(PYPI.name).files())
    except EnvbuildError as error:
        say(
            f"warning: {environment.key} was locked by envbuild {locked.made_by}, which could take PyPI's "
            f"namesake of a package on your index. That cannot be checked now: {error.cause}"
        )
        return upgrade
    for name in sorted(names):
        say(f"{environment.key}: the locked {name} is a namesake of the one on your index, and is replaced")
    return replace(upgrade, packages=upgrade.packages | names)
