"""List what envbuild keeps in the engine and in the store, and free it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from envbuild.base.diagnostics import notice
from envbuild.build.clean.engine_items import engine_items, mention_build_cache, needed_paths
from envbuild.build.clean.item import Item
from envbuild.build.clean.store_items import store_items
from envbuild.engine.connect import connect
from envbuild.errors import HostError
from envbuild.sources.connections import open_user_connections
from envbuild.store import leases
from envbuild.store.layout import Worth


def sweep(up_to: Worth, *, dry_run: bool) -> Iterator[tuple[Item, bool]]:
    """Free disk space, and yield each item with whether it was freed (or, in a dry run, would be)."""

    def handle(items: Iterator[Item]) -> Iterator[tuple[Item, bool]]:
        for item in [item for item in items if item.count]:
            should_free = item.worth <= up_to and not item.in_use
            if should_free and not dry_run:
                item.free()
            yield item, should_free

    # Connect offline, so that the embedded engine is not downloaded only to be found empty.
    with open_user_connections(offline=True) as connections, ExitStack() as held:
        store = connections.store
        use = leases.current_use(store) if dry_run else held.enter_context(leases.deleting(store))
        needed: list[str] = []
        try:
            engine = connect(store, connections.fetcher)
        except HostError as error:
            notice("engine-not-cleaned", f"Leaving the engine out: {error.cause}")
        else:
            with closing(engine):
                yield from handle(engine_items(engine, store, use))
                mention_build_cache(engine)
                needed = needed_paths(engine, store)
        store.sweep()
        yield from handle(store_items(store, use, needed))
