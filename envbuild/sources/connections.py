"""The user's store, with a fetcher that follows the user's settings."""

from envbuild import paths
from envbuild.net.config import load_config
from envbuild.net.http import Http
from envbuild.net.mirrors import Sources
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


def open_fetcher(*, offline: bool = False) -> Fetcher:
    config = load_config()
    return Fetcher(Store(paths.cache_folder()), Http(config, offline=offline), Sources(config))
