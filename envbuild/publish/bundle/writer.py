"""Write a bundle, which is a plain tar file. The same inputs give the same bytes."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from envbuild import __version__
from envbuild.base import atomic
from envbuild.base.hashing import sha256_of
from envbuild.base.parsing.text import read_text
from envbuild.base.platforms import PLATFORMS, Platform
from envbuild.engine.embedded import PODMAN
from envbuild.image.sif.squashfs import MKSQUASHFS
from envbuild.lock import file as lock_file
from envbuild.lock.model import BaseImage
from envbuild.net.urls import redact
from envbuild.plan.model import Environment
from envbuild.publish import destinations
from envbuild.publish.bundle import manifest
from envbuild.render.dockerfile import dockerfile
from envbuild.render.left_out import name_left_out
from envbuild.store import tarstream
from envbuild.store.artifact import Artifact
from envbuild.workspace import Workspace


def _saved_image(workspace: Workspace, base: BaseImage, platform: Platform) -> Path:
    """Save the base image into the store, and return the archive's path.

    It is saved under envbuild's own tag, so that loading it does not move any of the user's tags.
    """
    engine, store = workspace.engine, workspace.store
    with engine.save(workspace.bases.stable_tag(base, platform)) as archive:
        return store.path(store.write(partial(shutil.copyfileobj, archive)))


def _programs(environments: Sequence[Environment]) -> list[Artifact]:
    """Return the files of the programs that a machine without a network may need."""
    files: list[Artifact] = []
    for platform in PLATFORMS.values():
        if any(one.platform == platform for one in environments):
            files += PODMAN.shipped_files(platform)
        # A machine of any platform can export these images as SIF files.
        files += MKSQUASHFS.shipped_files(platform)
    return files


def write_bundle(workspace: Workspace, environments: Sequence[Environment], path: Path) -> None:
    environments = workspace.lockable(environments)
    destinations.writable(path, destinations.BUNDLE)
    locks = {one.key: workspace.lock[one.key] for one in environments}
    downloads = [file for locked in locks.values() for file in locked.files()] + _programs(environments)
    workspace.fetcher.start(downloads)
    files: dict[str, bytes | Path] = {file.sha256: workspace.fetcher.path(file) for file in downloads}

    def add(content: bytes | Path) -> str:
        sha256 = sha256_of(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
        files[sha256] = content
        return sha256

    saved = {}
    for one in environments:
        saved[one.name] = manifest.save(one, workspace.recipe(one), add)
        name_left_out(workspace.recipe(one).left_out)
        if base := locks[one.key].base:
            saved[one.name].base_image = add(_saved_image(workspace, base, one.platform))
    lock = lock_file.dumps(locks).encode()
    contents = manifest.Manifest(made_by=__version__, lock=add(lock), environments=saved)
    # pydantic's own JSON cannot hold a file name that is not UTF-8.
    encoded = json.dumps(contents.model_dump(by_alias=True), separators=(",", ":")).encode()
    with atomic.replacing(path) as out:
        out.write(tarstream.data(manifest.NAME, encoded))
        out.write(tarstream.data(manifest.CHECKSUM_NAME, manifest.checksum(encoded)))
        out.writelines(_for_people(workspace, environments, lock))
        for sha256, content in sorted(files.items()):
            if isinstance(content, bytes):
                out.write(tarstream.data(f"store/{sha256}", content))
            else:
                out.writelines(tarstream.file(f"store/{sha256}", content))
        out.write(tarstream.END)


def _for_people(workspace: Workspace, environments: Sequence[Environment], lock: bytes) -> Iterator[bytes]:
    """Yield the matrix, the lock and the Dockerfiles, which envbuild does not read again."""
    matrix = workspace.location.path
    # A repository's address in the matrix may contain credentials.
    yield tarstream.data(f"matrix/{matrix.name}", redact(read_text(matrix)).encode())
    yield tarstream.data(f"matrix/{workspace.lock_path.name}", lock)
    for one in environments:
        yield tarstream.data(
            f"matrix/{one.stem}.Dockerfile", dockerfile(workspace.recipe(one), one.name).encode()
        )
