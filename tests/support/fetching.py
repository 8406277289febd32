from envbuild.cancellation import Cancellation
from envbuild.net.http import Http
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings
from envbuild.sources.protocol import Connections
from envbuild.sources.registry import source_of
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


def connections_for(folder, mirrors, offline=False, cancellation=None, declared=None, **settings):
    """Connections that know only these mirrors."""
    config = Settings.model_validate({"mirrors": mirrors, "defaults": False, **settings})
    store, cancellation = Store(folder), cancellation or Cancellation()
    http, known = Http(config, cancellation, offline=offline), Mirrors(config, lambda: declared or {})
    return Connections(store, http, known, Fetcher(store, http, known, source_of, cancellation))


def fetcher_for(folder, mirrors, **settings):
    return connections_for(folder, mirrors, **settings).fetcher
