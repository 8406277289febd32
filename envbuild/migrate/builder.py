"""Build a bundle of 0.1.0 as that version did: the engine makes each layer from a Dockerfile stage."""

import posixpath
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from envbuild.base.progress import say
from envbuild.build import buildkit_run
from envbuild.build.reconfigure import replace_config
from envbuild.engine.buildkit import BuildTarget
from envbuild.engine.client import Engine
from envbuild.image.config import LAYER_LABEL, LAYER_REPOSITORY
from envbuild.image.lookup import Image, find_up_to_date
from envbuild.lock import base_image
from envbuild.migrate.model import ContextEntry, DockerfileStage, LegacyRecipe
from envbuild.migrate.repack import write_repacked
from envbuild.migrate.rootfs import write_rootfs
from envbuild.store import archives, tarstream
from envbuild.store.blobs import Store


def build(
    engine: Engine, store: Store, recipe: LegacyRecipe, filenames: Mapping[str, str], *, no_cache: bool
) -> Image:
    """Build a 0.1.0 recipe, unless its image is up to date.

    Every file must be in the store already. `filenames` maps the SHA-256 of each locked file to its name.
    """
    if not no_cache and (image := find_up_to_date(engine, recipe, "direct")):
        say(f"{recipe.image} is up to date")
        return image
    for stage in recipe.stages:
        with store.exclusive(stage.key):
            if no_cache or not engine.image(_tag(stage)):
                arguments = {stage.below.argument: _tag(stage.below)} if stage.below else {}
                if recipe.base and not stage.below:
                    arguments = {"BASE_IMAGE": base_image.stable_tag(engine, recipe.base, recipe.platform)}
                target = BuildTarget(
                    stage.name, _tag(stage), arguments, {LAYER_LABEL: stage.name}, no_cache, recipe.platform
                )
                files = [(entry, _content(entry, store, filenames)) for entry in stage.entries]
                buildkit_run.build(
                    engine, store, recipe.image, stage.name, target, _context(recipe.dockerfile, files)
                )
    return replace_config(
        engine, recipe, _tag(recipe.stages[-1]), [stage.name for stage in recipe.stages], recipe.image, {}
    )


def _tag(stage: DockerfileStage) -> str:
    return f"{LAYER_REPOSITORY}:{stage.name}-{stage.key[:32]}"


def _content(entry: ContextEntry, store: Store, filenames: Mapping[str, str]) -> Path:
    """Return the path in the store of a context file, and derive it from locked files if necessary."""
    if entry.form in ("text", "file", "locked"):
        return store.path(entry.files[0])
    packages = [(store.path(sha256), filenames[sha256]) for sha256 in entry.files]

    def write(file: BinaryIO) -> None:
        if entry.form == "merged":
            write_rootfs(packages, file)
        elif entry.form == "repacked":
            write_repacked(*packages[0], entry.patterns, file)
        else:
            for _, _, member in archives.matching_members(*packages[0], {entry.patterns[0]: "."}):
                shutil.copyfileobj(member, file, 1 << 20)
                break

    return store.derive(entry.identity, write)


def _context(text: str, files: list[tuple[ContextEntry, Path]]) -> Iterator[bytes]:
    yield tarstream.data("Dockerfile", text.encode())
    for folder in sorted({parent for entry, _ in files for parent in _parents(entry.path)}):
        yield tarstream.folder(folder)
    for entry, path in files:
        yield from tarstream.file(entry.path, path, entry.mode)
    yield tarstream.END


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path
