import socket
from contextlib import ExitStack
from dataclasses import dataclass, replace

import pytest

from envbuild.base.cancellation import Cancellation
from envbuild.net import retry
from envbuild.net.http import Http
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings
from envbuild.sources.debian import locate
from envbuild.sources.protocol import Connections
from envbuild.sources.registry import source_of
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from tests.support.server import Server


def connections_for(folder, mirrors, offline=False, cancellation=None, declared=None, **settings):
    """Connections that know only these mirrors."""
    config = Settings.model_validate({"mirrors": mirrors, "defaults": False, **settings})
    store, cancellation = Store(folder), cancellation or Cancellation()
    http, known = Http(config, cancellation, offline=offline), Mirrors(config, lambda: declared or {})
    return Connections(store, http, known, Fetcher(store, http, known, source_of, cancellation))


def fetcher_for(folder, mirrors, **settings):
    return connections_for(folder, mirrors, **settings).fetcher


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def impatient(monkeypatch):
    """Speeds are measured over a fraction of a second, and pauses are short."""
    monkeypatch.setattr(retry, "WINDOW", 0.25)
    monkeypatch.setattr(retry, "ORDINARY", replace(retry.ORDINARY, first_pause=0.001))


@dataclass
class PublicDebian:
    """Loopback stand-ins for every address that is tried by default on a host that is not Debian."""

    first: Server
    second: Server
    old_releases: Server
    snapshot: Server


@pytest.fixture
def public(monkeypatch):
    with ExitStack() as servers:
        made = PublicDebian(*(servers.enter_context(Server()) for _ in range(4)))
        monkeypatch.setattr(locate, "debian_mirrors", lambda _archive: [])
        for name in list(locate.PUBLIC_MIRRORS):
            monkeypatch.setitem(
                locate.PUBLIC_MIRRORS, name, (f"{made.first.url}/{name}", f"{made.second.url}/{name}")
            )
        monkeypatch.setitem(locate.FALLBACKS, locate.OLD_RELEASES, made.old_releases.url)
        monkeypatch.setitem(locate.FALLBACKS, locate.SNAPSHOT_ARCHIVE, made.snapshot.url)
        yield made
