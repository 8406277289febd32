"""Carry out Unpack steps on all cores, each once, and keep their trees in the store."""

import os
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from envbuild import progress
from envbuild.errors import HostError
from envbuild.render.model import (
    Conda,
    Copy,
    Deb,
    DebSet,
    Download,
    Layer,
    Recipe,
    Unpack,
    Wheel,
    unpack_steps,
)
from envbuild.sources.conda import unpack as conda
from envbuild.sources.debian import unpack as deb
from envbuild.sources.pruning import chunks_of
from envbuild.store import archives
from envbuild.store.fetcher import Fetcher
from envbuild.store.tree import PREFIX, Entry, Tree, in_memory, link
from envbuild.store.tree_cache import TreeCache, TreeWriter

# Each worker holds a few chunks, and Python's own share of the work does not spread over more.
_MAX_WORKERS = 8
# It is a diary of dates, but conda needs the file in order to recognise a prefix.
_CONDA_HISTORY = Tree({f"{PREFIX}/conda-meta/history": in_memory(b"")})


class NotStored(Exception):
    """Only the store was to be read, and it lacks a step's result."""


class Unpacker:
    def __init__(self, fetcher: Fetcher, cache: TreeCache, *, stored_only: bool = False) -> None:
        self.cache = cache
        self.fetcher = fetcher
        self._stored_only = stored_only
        self._contents: dict[str, bytes | str] = {}
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_WORKERS), thread_name_prefix="unpack")
        self._guard = threading.Lock()
        self._jobs: dict[str, Future[Tree]] = {}
        self._stopping = threading.Event()

    def close(self) -> None:
        self._stopping.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def keep_going(self) -> None:
        if self._stopping.is_set():
            raise KeyboardInterrupt

    def start_recipe(self, recipe: Recipe) -> None:
        # What is in memory cannot change, so it is preferred to a file with the same hash.
        self._contents |= {
            sha256: content
            for sha256, content in recipe.contents.items()
            if not isinstance(self._contents.get(sha256), bytes)
        }
        self.start(step for stage in recipe.stages for layer in stage.layers for step in unpack_steps(layer))

    def start(self, steps: Iterable[Unpack]) -> None:
        """Download and unpack in the background, in order. The user's files go first, before any edit."""
        if self._stored_only:
            return
        with self._guard:
            new = {step.key: step for step in steps if step.key not in self._jobs and not self.is_ready(step)}
            self.fetcher.start(step.file for step in new.values() if not isinstance(step, Copy))
            for step in sorted(new.values(), key=lambda step: not isinstance(step, Copy)):
                if not isinstance(step, Download) or step.member:
                    fill = partial(self._fill, step)
                    self._jobs[step.key] = self._pool.submit(
                        self.cache.obtain, step.key, fill, self.keep_going
                    )

    def is_ready(self, step: Unpack) -> bool:
        if isinstance(step, Copy) and self._is_in_memory(step):
            return True
        return self.cache.find(step.key) is not None

    def was_made(self, step: Unpack) -> bool:
        """False if the store had it already."""
        return step.key in self._jobs

    def forget_missing(self) -> None:
        """Let the trees that turned out to be damaged be made again."""
        with self._guard:
            self.cache.forget_missing()
            self._jobs = {key: job for key, job in self._jobs.items() if not job.done()}

    def tree(self, step: Unpack) -> Tree:
        """Waits for it."""
        if isinstance(step, Download) and not step.member:
            path = self.fetcher.path(step.file)
            return Tree({step.path: Entry("file", 0o644, step.file.sha256, path.stat().st_size, 0, path)})
        if isinstance(step, Copy) and self._is_in_memory(step):
            return Tree(self._copied(step, None))
        if tree := self.cache.find(step.key):
            return tree
        if self._stored_only:
            raise NotStored
        self.start([step])
        job = self._jobs.get(step.key)
        # Whoever waits must be able to stop, though a download may hang for minutes.
        while job and not wait([job], timeout=0.2).done:
            self.keep_going()
        return job.result() if job else self.tree(step)

    def trees(self, layer: Layer) -> dict[str, Tree]:
        """What a layer's Unpack steps put into it, by their keys."""
        left_out = self.left_to_dpkg(layer.debs) if layer.debs else set()
        steps = [step for step in layer.steps if isinstance(step, Unpack) and step.key not in left_out]
        found = {step.key: self.tree(step) for step in steps}
        for count, package in layer.yields_to:
            theirs = self.tree(package).entries
            for step in steps[:count]:
                found[step.key] = without(found[step.key], theirs)
        if any(isinstance(step, Conda) for step in steps):
            found["history"] = _CONDA_HISTORY
        return found

    def left_to_dpkg(self, debs: DebSet) -> set[str]:
        """The keys of the packages that the host does not unpack."""
        if debs.unpacker != "either":
            return {step.key for step in debs.packages if debs.unpacker == "dpkg"}
        own = {step.key: self.tree(step) for step in debs.packages}
        return deb.left_to_dpkg(own, [self.tree(step) for step in debs.lower], debs.in_base)

    def _is_in_memory(self, step: Copy) -> bool:
        return all(isinstance(self._contents[file.sha256], bytes) for file in step.files if file.sha256)

    def _fill(self, step: Unpack, writer: TreeWriter) -> None:
        if isinstance(step, Copy):
            writer.entries = self._copied(step, writer)
            return
        archive = self.fetcher.path(step.file)
        with progress.activity(f"Unpacking {step.file.filename}"), archives.reading(step.file.filename):
            if isinstance(step, Deb):
                deb.unpack(step, archive, writer)
            elif isinstance(step, Conda):
                conda.unpack(step, archive, writer)
            elif isinstance(step, Wheel):
                from envbuild.sources.pypi import unpack as wheel

                wheel.unpack(step, archive, writer)
            else:
                for _, _, content in archives.taken(archive, step.file.filename, {step.member: "."}):
                    writer.entries[step.path] = writer.write(chunks_of(content), step.mode)
                    break

    def _copied(self, step: Copy, writer: TreeWriter | None) -> dict[str, Entry]:
        entries = {}
        for file in step.files:
            content = self._contents.get(file.sha256)
            if content is None:
                entry = link(file.target) if file.target else Entry("folder", file.mode)
            elif isinstance(content, bytes):
                entry = writer.write([content], file.mode) if writer else in_memory(content, file.mode)
            else:
                assert writer
                with Path(content).open("rb") as source:
                    entry = writer.write(chunks_of(source), file.mode)
                if entry.digest != file.sha256:
                    raise HostError(
                        f"{content} changed while envbuild was reading it", "Run the command again."
                    )
            entries[file.path] = entry
        return entries


def without(tree: Tree, others: Mapping[str, Entry]) -> Tree:
    """The tree less the files and links that `others` has too."""
    kept = {path: one for path, one in tree.entries.items() if one.kind == "folder" or path not in others}
    return replace(tree, entries=kept)
