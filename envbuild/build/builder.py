"""Build the stages that the engine lacks, sending it only their inputs."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from envbuild import logs
from envbuild.build import times
from envbuild.build.seal import INPUTS_LABEL, Image, describe, seal
from envbuild.engine import buildkit
from envbuild.engine.client import Engine
from envbuild.errors import BuildError, HostError
from envbuild.lock import base_image
from envbuild.progress import say
from envbuild.render import context
from envbuild.render.model import Entry, Recipe, Repacked, Stage, Taken
from envbuild.store.fetcher import Fetcher

LAYER_REPOSITORY = "envbuild-layer"
LAYER_LABEL = "envbuild.layer"


def layer_tag(stage: Stage, repository: str = LAYER_REPOSITORY) -> str:
    return f"{repository}:{stage.name}-{stage.key[:32]}"


class Builder:
    def __init__(
        self,
        engine: Engine,
        fetcher: Fetcher,
        *,
        no_cache: bool = False,
        repository: str = LAYER_REPOSITORY,
        jobs: int = 1,
    ) -> None:
        self._repository = repository
        self._engine = engine
        self._fetcher = fetcher
        self._no_cache = no_cache
        self._built: set[str] = set()
        # One core is left to the engine.
        self._helpers = ThreadPoolExecutor(max(1, (os.cpu_count() or 2) - 1), thread_name_prefix="prepare")
        self._started: set[str] = set()
        self._jobs = ThreadPoolExecutor(jobs, thread_name_prefix="build") if jobs > 1 else None
        self._running: dict[str, Future[None]] = {}

    def prefetch(self, recipe: Recipe) -> None:
        """Start downloading and repacking in the background; with several jobs, building too."""
        if recipe.key in self._started or self._current(recipe):
            return
        self._started.add(recipe.key)
        missing = self._missing(recipe)
        self._fetcher.start(file for stage in missing for file in stage.artifacts)
        for entry in (entry for stage in missing[1:] for entry in stage.entries):
            if isinstance(entry.content, Repacked | Taken):
                self._helpers.submit(self._get_ready, entry)
        if self._jobs:
            self._running[recipe.key] = self._jobs.submit(self._build_stages, recipe)

    def _get_ready(self, entry: Entry) -> None:
        """A failure here comes again, and is reported, when the entry's stage asks for it."""
        if not self._fetcher.http.stopping.is_set():
            context.content_of(entry, self._fetcher)

    def build(self, recipe: Recipe, tag: str | None = None) -> Image:
        if image := self._current(recipe):
            say(f"{recipe.image} is up to date")
            return image
        self.prefetch(recipe)
        if recipe.key in self._running:
            self._running[recipe.key].result()
        else:
            self._build_stages(recipe)
        return seal(self._engine, recipe, self._tag(recipe.stages[-1]), tag)

    def _build_stages(self, recipe: Recipe) -> None:
        for stage in self._missing(recipe):
            self._build_stage(recipe, stage)

    def _tag(self, stage: Stage) -> str:
        return layer_tag(stage, self._repository)

    def _current(self, recipe: Recipe) -> Image | None:
        image = None if self._no_cache else describe(self._engine, recipe.image)
        return image if image and image.labels.get(INPUTS_LABEL) == recipe.key else None

    def _has(self, stage: Stage) -> bool:
        return stage.key in self._built or (not self._no_cache and bool(self._engine.image(self._tag(stage))))

    def _missing(self, recipe: Recipe) -> list[Stage]:
        missing: list[Stage] = []
        for stage in reversed(recipe.stages):
            if self._has(stage):
                break
            missing.insert(0, stage)
        return missing

    def _arguments(self, stage: Stage) -> dict[str, str]:
        if stage.start:
            return {"BASE_IMAGE": base_image.held(self._engine, stage.start)}
        return {stage.below.argument: self._tag(stage.below)} if stage.below else {}

    def _build_stage(self, recipe: Recipe, stage: Stage) -> None:
        ready = context.prepare(stage.entries, self._fetcher)
        target = buildkit.Target(
            stage=stage.name,
            tag=self._tag(stage),
            arguments=self._arguments(stage),
            labels={LAYER_LABEL: stage.name},
            no_cache=self._no_cache,
        )
        path = logs.path_for(self._fetcher.store.root, recipe.image, f"build-{stage.name}")
        # Another envbuild may be making the same layer; then it is there once we are let in.
        with self._fetcher.store.exclusive(stage.key):
            if not self._has(stage):
                say(f"{recipe.image}: building layer {stage.name}")
                started = time.monotonic()
                with path.open("wb") as log, times.recorded(self._fetcher.store):
                    error = buildkit.build(
                        self._engine, target, context.as_tar(recipe.dockerfile, ready), log
                    )
                if error or not self._engine.image(target.tag):
                    raise _failure(recipe, stage, error, path)
                say(f"{recipe.image}: built layer {stage.name} in {time.monotonic() - started:.1f} s")
            self._built.add(stage.key)


def _failure(recipe: Recipe, stage: Stage, error: str | None, log: Path) -> BuildError | HostError:
    if error is None:
        return HostError(f"the engine stopped while building layer '{stage.name}'", "Run the command again.")
    lines = logs.last_lines(log, 20)
    # For a failed command the engine only repeats the command, which says less than its output.
    if "exit code" not in error and "exit status" not in error:
        lines.append(error)
    cause = f"{recipe.image}: layer '{stage.name}' failed to build\n" + "\n".join(
        f"  | {line}" for line in lines
    )
    if "no space left on device" in cause.lower():
        return HostError(cause, f"The engine's disk is full: free some (`envbuild clean`). Full log: {log}")
    return BuildError(cause, f"Full log: {log}")
