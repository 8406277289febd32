"""Build recipes into images in an engine."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from envbuild.base import progress
from envbuild.base.cancellation import Cancellation
from envbuild.base.diagnostics import notice
from envbuild.base.hashing import digest
from envbuild.base.threads import ThreadPool
from envbuild.build import inputs
from envbuild.build.assembly import Assembly, Runtime
from envbuild.build.base_images import BaseImages
from envbuild.build.containers import Containers, failure, list_folders
from envbuild.build.history import record_built
from envbuild.build.loader import Loader
from envbuild.build.reconfigure import replace_config
from envbuild.build.unpacker import NotStored, Unpacker
from envbuild.engine import buildkit
from envbuild.engine.client import Engine
from envbuild.errors import EnvbuildError, HostError
from envbuild.image.config import DOCKERFILE, LAYER_LABEL, LAYER_REPOSITORY, BuildMethod, config_of
from envbuild.image.evidence import activated_in_image, activated_in_stack
from envbuild.image.lookup import Image, find_up_to_date
from envbuild.image.stack import ImageLayer, Stack, StoredImage
from envbuild.render.model import Recipe
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.layout import log_path
from envbuild.store.tree import DamagedTree
from envbuild.store.tree_cache import TreeCache


def stored_image(recipe: Recipe, fetcher: Fetcher, trees: TreeCache) -> StoredImage | None:
    """Assemble a recipe's image from the store alone, without an engine.

    Return None if the store lacks any part of it, which is always so when the recipe has a base image.
    """
    if recipe.base or not (stack := _stored_stack(recipe, fetcher, trees)):
        return None
    digests = [known for layer in stack.layers if (known := trees.digest_of(layer.key))]
    if len(digests) < len(stack.layers):
        return None
    return StoredImage(stack, digests, _config(recipe, stack, digests))


def stored_layers(recipe: Recipe, fetcher: Fetcher, trees: TreeCache) -> dict[str, ImageLayer]:
    """Return the layers that a recipe adds to its base image, if any, by their digests.

    There are none if the store lacks a step's result.
    """
    stack = _stored_stack(recipe, fetcher, trees) or Stack()
    return {known: layer for layer in stack.layers if (known := trees.digest_of(layer.key))}


def _stored_stack(recipe: Recipe, fetcher: Fetcher, trees: TreeCache) -> Stack | None:
    start = Stack()
    if recipe.base:
        if not (folders := trees.find(digest("folders", recipe.base.content))):
            return None
        start = Stack((), folders.entries, recipe.base.content)
    with (
        closing(Unpacker(fetcher, trees, Cancellation(), stored_only=True)) as unpacker,
        closing(Assembly(recipe, unpacker, trees, None)) as assembly,
    ):
        try:
            return assembly.stack(start)
        except NotStored:
            return None


def _config(recipe: Recipe, stack: Stack, digests: Sequence[str]) -> bytes:
    return config_of(recipe, [layer.name for layer in stack.layers], digests, activated_in_stack(stack))


class Builder:
    """Builds recipes in an engine, directly or through a Dockerfile.

    Call `close` when done, to stop whatever is still running.
    """

    def __init__(
        self,
        engine: Engine,
        store: Store,
        fetcher: Fetcher,
        bases: BaseImages,
        *,
        no_cache: bool = False,
        jobs: int = 1,
        method: BuildMethod = "direct",
        scratch: Path | None = None,
    ) -> None:
        """Create a builder. If `scratch` is given, steps' results go to that folder and not to the store."""
        self.trees = TreeCache(store, reuse=not no_cache, folder=scratch)
        self._engine = engine
        self._store = store
        self._bases = bases
        self._no_cache = no_cache
        self._method = method
        self._cancellation = Cancellation()
        self._unpacker = Unpacker(fetcher, self.trees, self._cancellation)
        self._jobs = ThreadPool(jobs, thread_name_prefix="build") if jobs > 1 else None
        self._running: dict[str, Future[Image]] = {}
        self._containers: set[Containers] = set()
        self._loaders: dict[str, list[Loader]] = {}

    def close(self) -> None:
        self._cancellation.cancel()
        self._unpacker.close()
        for containers in list(self._containers):
            containers.stop()
        if self._jobs:
            self._jobs.shutdown(wait=self._method == "direct", cancel_futures=True)

    def prefetch(self, recipe: Recipe) -> None:
        """Start downloading and unpacking in the background. With several jobs, also start building."""
        self._unpacker.start_recipe(recipe)
        if self._jobs:
            self._running[recipe.key] = self._jobs.submit(self._build, recipe, recipe.image)

    def build(self, recipe: Recipe, tag: str | None = None) -> Image:
        """Return the recipe's image, and build it unless it is up to date."""
        job = self._running.pop(recipe.key, None)
        return job.result() if job else self._build(recipe, tag or recipe.image)

    def stack_on(self, recipe: Recipe, base: str, identity: str) -> Stack:
        """Return the layers that the recipe's stages add to the engine's image `base`, and tag nothing.

        `identity` is a hash of that image's layers.
        """
        with self._runtime(recipe, f"{base}-") as (runtime, assembly):
            try:
                return assembly.stack(self._base_stack(runtime, base, identity))
            except EnvbuildError:
                runtime.loader.discard()
                raise

    def _base_stack(self, runtime: Runtime, name: str, identity: str) -> Stack:
        runtime.loader.base = name
        fill = partial(list_folders, self._engine, name)
        known = self.trees.obtain(digest("folders", identity), fill, runtime.cancellation)
        return Stack((), known.entries, identity)

    def discard(self, tag: str) -> None:
        """Remove the image with this tag, and the unfinished ones that a failed direct build of it left."""
        for loader in self._loaders.pop(tag, ()):
            loader.discard()
        self._engine.untag(tag)

    def _build(self, recipe: Recipe, tag: str) -> Image:
        waiting = f"{recipe.image}: waiting for another envbuild to finish building it"
        # Builds of one name share their scratch tags and their logs.
        with self._store.exclusive(digest("build", tag), self._cancellation, waiting):
            if not self._no_cache and (image := find_up_to_date(self._engine, recipe, self._method)):
                return image
            scratch = f"{LAYER_REPOSITORY}:{digest(str(self._store.root), tag)[:16]}-"
            build = self._build_directly if self._method == "direct" else self._build_from_dockerfile
            retried = set()
            while True:
                try:
                    image = build(recipe, tag, scratch)
                    record_built(self._store, image.id)
                    return image
                except DamagedTree as error:
                    if error.cause in retried:
                        raise
                    retried.add(error.cause)
                    notice("damaged-file", f"{error.cause}, so it is made again")
                    self._unpacker.forget_missing()

    def _build_directly(self, recipe: Recipe, tag: str, scratch: str) -> Image:
        with self._runtime(recipe, scratch) as (runtime, assembly):
            self._loaders.setdefault(tag, []).append(runtime.loader)
            stack = Stack()
            if recipe.base:
                name = self._bases.stable_tag(recipe.base, recipe.platform)
                stack = self._base_stack(runtime, name, recipe.base.content)
            stack = assembly.stack(stack)
            return runtime.loader.finish(stack, partial(_config, recipe, stack), tag)

    @contextmanager
    def _runtime(self, recipe: Recipe, scratch: str) -> Iterator[tuple[Runtime, Assembly]]:
        cancellation = self._cancellation.child()
        loader = Loader(self._engine, self.trees, recipe.image, recipe.platform, scratch, cancellation)
        containers = Containers(self._engine, recipe.image, self._store.root)
        runtime = Runtime(loader, containers, self._store, cancellation)
        assembly = Assembly(recipe, self._unpacker, self.trees, runtime)
        self._containers.add(containers)
        finished = False
        with ExitStack() as cleanup:
            # These run from the last to the first.
            cleanup.callback(self._containers.discard, containers)
            cleanup.callback(lambda: loader.close(finished=finished))
            cleanup.callback(containers.close)
            cleanup.callback(assembly.close)
            cleanup.callback(containers.stop)
            cleanup.callback(cancellation.cancel)
            try:
                yield runtime, assembly
            except KeyboardInterrupt:
                self._cancellation.cancel()
                self._unpacker.close()
                raise
            finished = True

    def _build_from_dockerfile(self, recipe: Recipe, tag: str, scratch: str) -> Image:
        # The templates are slow to import, and only this builder needs them.
        from envbuild.build.context import context_files
        from envbuild.render.dockerfile import require_short_chain

        require_short_chain(recipe)
        arguments = {}
        if recipe.base:
            arguments["BASE_IMAGE"] = self._bases.stable_tag(recipe.base, recipe.platform)
        labels = {LAYER_LABEL: DOCKERFILE}
        target = buildkit.BuildTarget(
            f"{scratch}dockerfile", arguments, labels, self._no_cache, recipe.platform
        )
        files = context_files(recipe, recipe.labels[ENVIRONMENT_LABEL], self._unpacker)
        self._run_buildkit(recipe.image, target, inputs.as_tar(files))
        try:
            activated = activated_in_image(self._engine, target.tag, recipe)
            return replace_config(self._engine, recipe, target.tag, tag, activated)
        finally:
            self._engine.untag(target.tag)

    def _run_buildkit(self, image: str, target: buildkit.BuildTarget, files: Iterable[bytes]) -> None:
        path = log_path(self._store.root, image, f"build-{DOCKERFILE}")
        progress.say(f"{image}: building layer {DOCKERFILE}")
        started = time.monotonic()
        with path.open("wb") as log, progress.activity(f"{image}, {DOCKERFILE}: building"):
            error = buildkit.build(self._engine, target, files, log)
        if error:
            # For a failed command the engine only repeats the command, which says less than its output.
            raise failure(
                image, DOCKERFILE, path, "" if "exit code" in error or "exit status" in error else error
            )
        if not self._engine.image(target.tag):
            raise HostError(f"the engine stopped while building {image}", "Run the command again.")
        progress.say(f"{image}: built layer {DOCKERFILE} in {time.monotonic() - started:.1f} s")
