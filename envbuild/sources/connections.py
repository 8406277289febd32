"""Create the store, the HTTP client and the fetcher that one command uses."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager

from envbuild.base import paths
from envbuild.base.cancellation import Cancellation
from envbuild.net.http import Http
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings, load_settings
from envbuild.sources.protocol import Connections
from envbuild.sources.registry import source_of
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.leases import command_lease


@contextmanager
def open_connections(
    config: Settings,
    store: Store,
    declared: Callable[[], Mapping[str, str]] = dict,
    *,
    offline: bool = False,
    permit: Callable[[str], None] | None = None,
) -> Iterator[Connections]:
    """Yield the connections for one command, and cancel any downloads when the block ends.

    `declared` and `permit` are those of `Mirrors`.
    """
    cancellation = Cancellation()
    http, mirrors = Http(config, cancellation, offline=offline), Mirrors(config, declared, permit)
    with command_lease(store), closing(Fetcher(store, http, mirrors, source_of, cancellation)) as fetcher:
        try:
            yield Connections(store, http, mirrors, fetcher)
        finally:
            cancellation.cancel()


def open_user_connections(*, offline: bool = False) -> AbstractContextManager[Connections]:
    """Open connections with the user's settings and store, for a command that has no matrix."""
    return open_connections(load_settings(), Store(paths.cache_folder()), offline=offline)
