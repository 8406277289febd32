"""Run the steps of one recipe as a dependency graph, and stack their results into layers.

Unpack steps wait only for their downloads, and Bytecode steps only for the interpreter. Both therefore run in
parallel with the Run steps, each of which needs all the layers below it.
"""

import math
import posixpath
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from envbuild.base.cancellation import Cancellation
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.base.threads import ThreadPool
from envbuild.build import inputs
from envbuild.build.containers import Containers
from envbuild.build.loader import Loader
from envbuild.build.unpacker import NotStored, Unpacker
from envbuild.image.stack import Stack, key_of
from envbuild.render.model import Recipe, Stage
from envbuild.sources.steps import MAX_LAYERS, Bytecode, LayerSteps, Run, Step, TarInput, Unpack, unpack_steps
from envbuild.store.blobs import Store
from envbuild.store.layout import PARTIAL
from envbuild.store.tree import Entry, Tree
from envbuild.store.tree_cache import TreeCache, TreeWriter


@dataclass(frozen=True)
class Runtime:
    """What is needed to run a step whose result is not in the store."""

    loader: Loader
    containers: Containers
    store: Store
    cancellation: Cancellation


class Assembly:
    """Produces the layers of one recipe, reusing results from the store and running the other steps.

    Without a runtime, a step that would have to run raises NotStored.
    """

    def __init__(self, recipe: Recipe, unpacker: Unpacker, cache: TreeCache, runtime: Runtime | None) -> None:
        self._recipe = recipe
        self._unpacker = unpacker
        self._cache = cache
        self._runtime = runtime
        # One container compiles on all cores. Lower layers go first, since higher ones load after them.
        self._compile_pool = ThreadPool(1, thread_name_prefix="bytecode")
        self._bytecode: dict[str, Future[list[Tree]]] = {}
        self._announced: set[str] = set()

    def close(self) -> None:
        self._compile_pool.shutdown(cancel_futures=True)

    def stack(self, stack: Stack) -> Stack:
        """Add all the recipe's layers to `stack`, which is empty or represents the base image."""
        self._unpacker.start_recipe(self._recipe)
        places, top_place = _places(self._recipe), None
        for stage in self._recipe.stages:
            started = time.monotonic()
            if any(
                self._unpacker.was_started(step) for layer in stage.layers for step in unpack_steps(layer)
            ):
                self._announce(stage)
                self._unpacker.start(_source_build_inputs(stage))
            for index, layer in enumerate(stage.layers):
                if index == stage.interpreter:
                    self._start_compiling(stack)
                place, count = next(places), len(stack.layers)
                stack = self._with_layer(stack, stage, layer)
                if len(stack.layers) > count:
                    if place == top_place:
                        stack = stack.with_top_merged()
                    top_place = place
                    self._preload(stack)
            if stage.name in self._announced:
                say(f"{self._recipe.image}: built layer {stage.name} in {time.monotonic() - started:.1f} s")
        return stack

    def _announce(self, stage: Stage) -> None:
        if stage.name not in self._announced:
            self._announced.add(stage.name)
            say(f"{self._recipe.image}: building layer {stage.name}")

    def _with_layer(self, stack: Stack, stage: Stage, layer: LayerSteps) -> Stack:
        results = [self._run(step, stack, stage) for step in layer.steps if isinstance(step, Run)]
        compiled = [self._bytecode[step.key].result() for step in layer.steps if isinstance(step, Bytecode)]
        trees = (
            *self._unpacker.trees(layer),
            *(tree for step_trees in compiled for tree in step_trees),
            *results,
        )
        return stack.with_layer(stage.name, trees)

    def _preload(self, stack: Stack) -> None:
        if self._runtime:
            self._runtime.loader.preload(stack)

    def _require_runtime(self) -> Runtime:
        if not self._runtime:
            raise NotStored
        self._runtime.cancellation.check()
        return self._runtime

    def _run(self, run: Run, stack: Stack, stage: Stage) -> Tree:
        """Return the tree of a Run step, and run it on top of `stack` unless the store has the result."""
        if inputs.can_skip(run, self._unpacker) or (run.only_with and not stack.files.keys() & run.only_with):
            return Tree()
        key = digest(run.key, _libraries_key(stack) if run.reads == "libraries" else stack.key)
        if tree := self._cache.find(key):
            return tree
        runtime = self._require_runtime()

        def fill(writer: TreeWriter) -> None:
            self._announce(stage)
            with_tools = stack
            for layer in run.tools:
                with_tools = self._with_layer(with_tools, stage, layer)
                self._preload(with_tools)
            files = inputs.gather(run, self._unpacker)
            runtime.containers.run(
                stage.name, stage.name, run, runtime.loader.image(with_tools), files, writer
            )

        return self._cache.obtain(key, fill, runtime.cancellation)

    def _start_compiling(self, interpreter: Stack) -> None:
        for stage in self._recipe.stages:
            for step in _steps(stage):
                if isinstance(step, Bytecode):
                    compiling = self._compile_pool.submit(self._compile, step, stage, interpreter)
                    self._bytecode[step.key] = compiling

    def _compile(self, step: Bytecode, stage: Stage, interpreter: Stack) -> list[Tree]:
        """Return one tree of bytecode for each package.

        The packages whose bytecode is not in the store are compiled together in one container.
        """
        packages = {
            digest(step.run.key, interpreter.key, key_of(sources)): sources
            for sources in inputs.python_sources(step, self._unpacker)
            if sources
        }
        if not all(map(self._cache.find, packages)):
            runtime = self._require_runtime()
            with runtime.store.exclusive(digest(*packages), runtime.cancellation):
                missing = {key: sources for key, sources in packages.items() if not self._cache.find(key)}
                if missing:
                    self._store_bytecode(missing, step.run, stage, runtime.loader.image(interpreter))
        return [tree for key in packages if (tree := self._cache.find(key))]

    def _store_bytecode(
        self, packages: Mapping[str, Mapping[str, Entry]], run: Run, stage: Stage, image_id: str
    ) -> None:
        """Compile the packages' sources in one container, and store each package's bytecode under its key."""
        runtime = self._require_runtime()
        files = inputs.gather(run, self._unpacker) | inputs.for_bytecode(list(packages.values()))
        with tempfile.TemporaryFile(dir=runtime.store.folder(PARTIAL)) as file:
            output = TreeWriter(file, runtime.cancellation)
            runtime.containers.run(stage.name, f"{stage.name}.bytecode", run, image_id, files, output)
            compiled = _by_source(output.entries)
            for key, sources in packages.items():
                own = [compiled[path] for path in sources if path in compiled]
                self._cache.obtain(key, partial(_copy, output, own), runtime.cancellation)


def _steps(stage: Stage) -> Iterator[Step]:
    for layer in stage.layers:
        yield from layer.steps


def _places(recipe: Recipe) -> Iterator[int]:
    """Yield a number for each of the recipe's layers. Those with one number become one layer of the image.

    If there are too many, the lowest still stay apart, so that other environments can share them.
    """
    count = sum(len(stage.layers) for stage in recipe.stages)
    room = max(1, MAX_LAYERS - (recipe.base.layers if recipe.base else 0))
    apart = room // 2
    together = math.ceil((count - apart) / (room - apart)) if count > room else 1
    for index in range(count):
        yield index if index < apart else apart + (index - apart) // together


def _source_build_inputs(stage: Stage) -> Iterator[Unpack]:
    """Yield the steps that unpack the pruned files which a stage's source builds need.

    The inputs of other Run steps are not unpacked early, since those steps may have nothing to do.
    """
    for step in _steps(stage):
        if isinstance(step, Run) and step.result == "output":
            yield from (part for one in step.inputs if isinstance(one, TarInput) for part in one.steps)


def _libraries_key(stack: Stack) -> str:
    """Return a hash of what ldconfig reads: the libraries, ld.so.conf, and the links that lead to them."""
    read = {path: entry for path, entry in stack.files.items() if ".so" in path or entry.kind == "link"}
    program = (
        stack.files[path].digest for path in ("sbin/ldconfig", "usr/sbin/ldconfig") if path in stack.files
    )
    # On a base image, only the layers know what has been deleted.
    deleted = (
        path for layer in stack.layers for path, entry in layer.entries.items() if entry.kind == "deleted"
    )
    return digest(stack.base, key_of(read), *program, key_of(dict.fromkeys(deleted, Entry("deleted"))))


def _by_source(entries: Mapping[str, Entry]) -> dict[str, str]:
    """Map the path of each Python source file to the path of its bytecode."""
    found = {}
    for path, entry in entries.items():
        if entry.kind == "file":
            folder, name = posixpath.split(path)
            found[f"{posixpath.dirname(folder)}/{name.rsplit('.', 2)[0]}.py"] = path
    return found


def _copy(source: TreeWriter, paths: Iterable[str], writer: TreeWriter) -> None:
    for path in paths:
        writer.entries[path] = writer.write(source.read(source.entries[path]))
