"""Carry out one recipe's steps as a graph, and stack up their results.

Unpack steps wait only for their downloads, and bytecode only for the interpreter, so both run beside the
chain of steps that each need all the layers below them.
"""

import posixpath
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from envbuild.build import inputs
from envbuild.build.containers import Containers
from envbuild.build.loader import Loader
from envbuild.build.unpacker import NotStored, Unpacker
from envbuild.hashing import digest
from envbuild.image.stack import Stack, key_of
from envbuild.progress import say
from envbuild.render.model import Archive, Bytecode, Layer, Recipe, Run, Stage, Unpack, unpack_steps
from envbuild.store.tree import Entry, Tree
from envbuild.store.tree_cache import TreeWriter


@dataclass(frozen=True)
class Workshop:
    """What it takes to run a step whose result the store lacks."""

    loader: Loader
    containers: Containers
    keep_going: Callable[[], None]


class Assembly:
    def __init__(self, recipe: Recipe, unpacker: Unpacker, workshop: Workshop | None) -> None:
        """With no workshop, a step that would have to run raises NotStored."""
        self._recipe = recipe
        self._unpacker = unpacker
        self._cache = unpacker.cache
        self._workshop = workshop
        # One container compiles on all cores. Lower layers go first, since higher ones load after them.
        self._compiling = ThreadPoolExecutor(1, thread_name_prefix="bytecode")
        self._bytecode: dict[str, Future[list[Tree]]] = {}
        self._announced: set[str] = set()

    def close(self) -> None:
        self._compiling.shutdown(cancel_futures=True)

    def stack(self, stack: Stack) -> Stack:
        """`stack` is empty, or stands for the base image."""
        self._unpacker.start_recipe(self._recipe)
        for stage in self._recipe.stages:
            started = time.monotonic()
            if any(self._unpacker.was_made(step) for layer in stage.layers for step in unpack_steps(layer)):
                self._announce(stage)
                self._unpacker.start(_lent_files(stage))
            for index, layer in enumerate(stage.layers):
                if index == stage.interpreter:
                    self._start_compiling(stack)
                stack = self._with_layer(stack, stage, layer)
            if stage.name in self._announced:
                say(f"{self._recipe.image}: built layer {stage.name} in {time.monotonic() - started:.1f} s")
        return stack

    def _announce(self, stage: Stage) -> None:
        if stage.name not in self._announced:
            self._announced.add(stage.name)
            say(f"{self._recipe.image}: building layer {stage.name}")

    def _with_layer(self, stack: Stack, stage: Stage, layer: Layer) -> Stack:
        results = [self._run(step, stack, stage) for step in layer.steps if isinstance(step, Run)]
        compiled = [self._bytecode[step.key].result() for step in layer.steps if isinstance(step, Bytecode)]
        trees = (
            *self._unpacker.trees(layer).values(),
            *(tree for some in compiled for tree in some),
            *results,
        )
        stack = stack.with_layer(stage.name, trees)
        if self._workshop:
            self._workshop.loader.send_soon(stack)
        return stack

    def _needed_workshop(self) -> Workshop:
        if not self._workshop:
            raise NotStored
        self._workshop.keep_going()
        return self._workshop

    def _run(self, run: Run, stack: Stack, stage: Stage) -> Tree:
        if inputs.is_needless(run, self._unpacker):
            return Tree()
        key = digest(run.key, _libraries_of(stack) if run.reads == "libraries" else stack.key)
        if tree := self._cache.find(key):
            return tree
        workshop = self._needed_workshop()

        def fill(writer: TreeWriter) -> None:
            self._announce(stage)
            on = stack
            for layer in run.tools:
                on = self._with_layer(on, stage, layer)
            given = inputs.gather(run, self._unpacker)
            workshop.containers.run(stage.name, stage.name, run, workshop.loader.image(on), given, writer)

        return self._cache.obtain(key, fill, workshop.keep_going)

    def _start_compiling(self, interpreter: Stack) -> None:
        for stage in self._recipe.stages:
            for step in (
                step for layer in stage.layers for step in layer.steps if isinstance(step, Bytecode)
            ):
                self._bytecode[step.key] = self._compiling.submit(self._compile, step, stage, interpreter)

    def _compile(self, step: Bytecode, stage: Stage, interpreter: Stack) -> list[Tree]:
        """One tree for each package. Those that the store lacks are compiled in one container."""
        packages = {
            digest(step.run.key, interpreter.key, key_of(sources)): sources
            for sources in inputs.python_sources(step, self._unpacker)
            if sources
        }
        if not all(map(self._cache.find, packages)):
            workshop, store = self._needed_workshop(), self._unpacker.fetcher.store
            with (
                store.exclusive(digest(*packages), workshop.keep_going),
                tempfile.TemporaryFile(dir=store.folder("partial")) as file,
            ):
                if missing := {
                    key: sources for key, sources in packages.items() if not self._cache.find(key)
                }:
                    given = inputs.gather(step.run, self._unpacker) | inputs.for_bytecode(
                        list(missing.values())
                    )
                    everything = TreeWriter(file, workshop.keep_going)
                    on = workshop.loader.image(interpreter)
                    workshop.containers.run(
                        stage.name, f"{stage.name}.bytecode", step.run, on, given, everything
                    )
                    compiled = _by_source(everything.entries)
                    for key, sources in missing.items():
                        own = [compiled[path] for path in sources if path in compiled]
                        self._cache.obtain(key, partial(_copy, everything, own), workshop.keep_going)
        return [tree for key in packages if (tree := self._cache.find(key))]


def _lent_files(stage: Stage) -> Iterator[Unpack]:
    """The pruned files that its source builds will want. Other steps may turn out to be needless."""
    for step in (step for layer in stage.layers for step in layer.steps):
        if isinstance(step, Run) and step.result == "output":
            yield from (part for one in step.inputs if isinstance(one, Archive) for part in one.steps)


def _libraries_of(stack: Stack) -> str:
    """What ldconfig reads: the libraries, its own settings (ld.so.conf), and the links that lead to them."""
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
    """The path of each file of bytecode, by that of its source."""
    return {
        f"{posixpath.dirname(folder)}/{name.rsplit('.', 2)[0]}.py": path
        for path, entry in entries.items()
        if entry.kind == "file"
        for folder, name in [posixpath.split(path)]
    }


def _copy(source: TreeWriter, paths: Iterable[str], writer: TreeWriter) -> None:
    for path in paths:
        writer.entries[path] = writer.write(source.read(source.entries[path]))
