"""List what envbuild keeps in the engine and in the cache, and free it."""

from collections.abc import Iterator
from contextlib import closing

from envbuild.build.clean.engine_items import engine_items
from envbuild.build.clean.item import Item
from envbuild.build.clean.store_items import cache_items
from envbuild.engine.connect import connect
from envbuild.errors import HostError
from envbuild.progress import say
from envbuild.sources.connections import open_user_connections


def sweep(*, everything: bool, dry_run: bool) -> Iterator[tuple[Item, bool]]:
    """Free disk space, and yield each item with whether it was freed (or, in a dry run, would be)."""

    def handle(items: Iterator[Item]) -> Iterator[tuple[Item, bool]]:
        for item in [item for item in items if item.count]:
            should_free = everything or not item.kept_by_default
            if should_free and not dry_run:
                item.free()
            yield item, should_free

    # Connect offline, so that the embedded engine is not downloaded only to be found empty.
    with open_user_connections(offline=True) as connections:
        try:
            engine = connect(connections.store, connections.fetcher)
        except HostError as error:
            say(f"Leaving the engine out: {error.cause}")
        else:
            with closing(engine):
                yield from handle(engine_items(engine, connections.store))
        yield from handle(cache_items(connections.store.root))
