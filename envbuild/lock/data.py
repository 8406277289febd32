"""Lock an environment's models and data sets. Each keeps its version until it is upgraded or changed."""

from collections.abc import Callable, Sequence

from envbuild.base.parsing.text import NOWHERE, place_of
from envbuild.errors import InputError, MatrixError, Problem
from envbuild.lock.model import Locked, LockedData
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.model import DataRequest
from envbuild.store.artifact import Artifact


def data_requests(environment: Environment) -> dict[str, DataRequest]:
    return {name: one.request for name, one in environment.data.items()}


def lock_data(
    environment: Environment,
    old: Locked,
    others: Sequence[Locked],
    is_upgraded: Callable[[Artifact], bool],
    resolvers: Resolvers,
) -> dict[str, LockedData]:
    """Return the locked data by name. What the `others` have locked is reused, so that it is stored once.

    In an upgrade, `others` are only the entries that are upgraded already.
    """
    found: dict[str, LockedData] = {}
    shared = [one for other in others for one in other.data.values()]
    for name, request in data_requests(environment).items():
        own = old.data.get(name)
        if own and is_upgraded(own.files[0]):
            known = [one for one in (*found.values(), *shared) if is_upgraded(one.files[0])]
        else:
            kept = [one for one in old.data.values() if not is_upgraded(one.files[0])]
            known = [*([own] if own else []), *kept, *found.values(), *shared]
        alike = next((one for one in known if request.has_version_of(one.request)), None)
        if alike and alike.request == request and alike.is_whole:
            files = tuple(file.model_copy(update={"name": name}) for file in alike.files)
        else:
            files = _resolve(request, name, alike.files if alike else (), resolvers)
        found[name] = LockedData(request, files)
    return found


def _resolve(
    request: DataRequest, name: str, earlier: Sequence[Artifact], resolvers: Resolvers
) -> tuple[Artifact, ...]:
    try:
        return resolvers.data(request, name, earlier)
    except InputError as error:
        if (place := place_of(name)) == NOWHERE:
            raise
        raise MatrixError([Problem(place, error.cause, error.way_out)]) from error
