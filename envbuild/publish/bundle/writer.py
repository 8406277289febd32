"""Write a bundle, which is a plain tar file. The same inputs give the same bytes."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from envbuild import __version__
from envbuild.base import atomic
from envbuild.base.hashing import sha256_of
from envbuild.base.parsing.text import read_text
from envbuild.base.platforms import PLATFORMS, Platform
from envbuild.engine.embedded import PODMAN
from envbuild.image.sif.squashfs import MKSQUASHFS
from envbuild.lock import base_image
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
    with engine.save(base_image.stable_tag(engine, base, platform)) as archive:
        return store.path(store.write(partial(shutil.copyfileobj, archive)))


def write_bundle(workspace: Workspace, environments: Sequence[Environment], path: Path) -> None:
    workspace.ensure_locked(environments)
    destinations.writable(path, destinations.BUNDLE)
    locks = {one.key: workspace.lock[one.key] for one in environments}
    inputs = [*(file for locked in locks.values() for file in locked.files())]
    inputs += [
        file
        for platform in PLATFORMS.values()
        if any(one.platform == platform for one in environments)
        for file in PODMAN.shipped_files(platform)
    ]
    # A machine of any platform can export these images as SIF files.
    inputs += [file for platform in PLATFORMS.values() for file in MKSQUASHFS.shipped_files(platform)]
    workspace.fetcher.start(inputs)
    kept: dict[str, bytes | Path] = {}

    def keep(content: bytes | Path | Artifact) -> str:
        if isinstance(content, Artifact):
            sha256, content = content.sha256, workspace.fetcher.path(content)
        else:
            sha256 = sha256_of(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()
        kept[sha256] = content
        return sha256

    for file in inputs:
        keep(file)
    lock = lock_file.dumps(locks).encode()
    saved = {one.name: manifest.save(one, workspace.recipe(one), keep) for one in environments}
    for one in environments:
        name_left_out(workspace.recipe(one).left_out)
        if base := locks[one.key].base:
            saved[one.name].base_image = keep(_saved_image(workspace, base, one.platform))
    contents = manifest.Manifest(made_by=__version__, lock=keep(lock), environments=saved)
    # pydantic's own JSON cannot hold a file name that is not UTF-8.
    encoded = json.dumps(contents.model_dump(by_alias=True), separators=(",", ":")).encode()
    with atomic.replacing(path) as out:
        out.write(tarstream.data(manifest.NAME, encoded))
        out.write(tarstream.data(manifest.CHECKSUM_NAME, manifest.checksum(encoded)))
        # The matrix, lock and Dockerfiles are only for people to read. Credentials are removed because a
        # repository's address in the matrix may contain them.
        matrix = workspace.location.path
        out.write(tarstream.data(f"matrix/{matrix.name}", redact(read_text(matrix)).encode()))
        out.write(tarstream.data(f"matrix/{workspace.lock_path.name}", lock))
        for one in environments:
            text = dockerfile(workspace.recipe(one), one.name)
            out.write(tarstream.data(f"matrix/{one.stem}.Dockerfile", text.encode()))
        for sha256, content in sorted(kept.items()):
            name = f"store/{sha256}"
            out.writelines(
                [tarstream.data(name, content)]
                if isinstance(content, bytes)
                else tarstream.file(name, content)
            )
        out.write(tarstream.END)
