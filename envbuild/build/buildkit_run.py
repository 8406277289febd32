"""Have the engine build a Dockerfile."""

import time
from collections.abc import Iterable

from envbuild.base import logs, progress
from envbuild.build.failure import failure
from envbuild.engine import buildkit
from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.store.blobs import Store


def build(
    engine: Engine,
    store: Store,
    image: str,
    name: str,
    target: buildkit.BuildTarget,
    context: Iterable[bytes],
) -> None:
    """Build one target of a Dockerfile and log the output. `name` is the layer's name in messages."""
    path = logs.path_for(store.root, image, f"build-{name}")
    progress.say(f"{image}: building layer {name}")
    started = time.monotonic()
    with path.open("wb") as log, progress.activity(f"{image}, {name}: building"):
        error = buildkit.build(engine, target, context, log)
    if error:
        # For a failed command the engine only repeats the command, which says less than its output.
        raise failure(image, name, path, "" if "exit code" in error or "exit status" in error else error)
    if not engine.image(target.tag):
        raise HostError(f"the engine stopped while building layer '{name}'", "Run the command again.")
    progress.say(f"{image}: built layer {name} in {time.monotonic() - started:.1f} s")
