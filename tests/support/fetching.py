from envbuild.net.config import Config
from envbuild.net.http import Http
from envbuild.net.mirrors import Sources
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


def fetcher_for(folder, mirrors, offline=False, **settings):
    """A fetcher that knows only these mirrors."""
    config = Config.model_validate({"mirrors": mirrors, "defaults": False, **settings})
    return Fetcher(Store(folder), Http(config, offline=offline), Sources(config))
