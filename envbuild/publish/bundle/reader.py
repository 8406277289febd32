"""Open a bundle: copy its files into the store, and use it in place of a matrix and a lock."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from envbuild.base import logs
from envbuild.base.diagnostics import notice
from envbuild.base.progress import say
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.matrix.load import Location
from envbuild.migrate import bundles
from envbuild.plan.model import Plan
from envbuild.publish.bundle import manifest
from envbuild.publish.outline import load_environment, restore_program, validate_lock
from envbuild.sources.steps import LAYER_FORMAT
from envbuild.store import archives
from envbuild.store.blobs import Store
from envbuild.store.leases import command_lease
from envbuild.workspace import Workspace
from envbuild.workspace.project import BundleSource, Project
from envbuild.workspace.session import Session

_MAX_MANIFEST_BYTES = 128 * 2**20


@contextmanager
def open_bundle(path: Path, *, offline: bool) -> Iterator[Workspace]:
    """Yield a workspace whose environments and lock come from a bundle."""
    with Session(offline=offline) as session:
        session.enter_context(command_lease(session.store))
        yield Workspace(session, _Reader(path, session.store).project(), locked=True)


class _Reader:
    def __init__(self, path: Path, store: Store) -> None:
        self._path = path
        self._store = store

    def project(self) -> Project:
        path = self._path
        say(f"Reading {path}")
        environments, recipes, base_images = {}, {}, {}
        try:
            contents = self._import_files()
            lock = lock_file.loads(self._stored(contents.lock).read_bytes(), f"the lock in {path}")
            for name, saved in contents.environments.items():
                environments[name] = one = load_environment(name, saved, self._restore_program)
                validate_lock(one, lock[one.key])
                recipes[one.key] = manifest.load_recipe(saved, lock[one.key].base, self._stored)
                if saved.base_image:
                    base_images[one.key] = self._stored(saved.base_image)
        except archives.Unreadable as error:
            raise self._damaged(error.cause) from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise self._damaged(logs.shorten(" ".join(str(error).split()))) from error
        if contents.layer_format != LAYER_FORMAT:
            notice(
                "bundle-of-other-release",
                f"{path} was made by envbuild {logs.printable(contents.made_by)}, which writes layers in "
                "another way. The packages are the same, but the image's ID will differ from that release's.",
            )
        location = Location(path, shipped=False)
        return Project(BundleSource(location, Plan(environments), recipes, base_images), lock)

    def _damaged(self, detail: str) -> InputError:
        return InputError(
            f"{self._path} is not a whole bundle: {detail}", "Copy it again, or make a new one."
        )

    def _import_files(self) -> manifest.Manifest:
        """Copy the bundle's files into the store, verify their hashes, and return the manifest."""
        text = checksum = None
        for info, content in archives.members(self._path, f"{self._path.name}.tar"):
            folder, _, name = info.name.partition("/")
            if info.isdir():
                continue
            if content is None:
                raise self._damaged(f"{info.name!r} is a link or a device, which no bundle holds")
            if info.name == manifest.NAME:
                text = content.read(_MAX_MANIFEST_BYTES)
            elif info.name == manifest.CHECKSUM_NAME:
                checksum = content.read(_MAX_MANIFEST_BYTES)
            elif folder == "store" and self._store.write(partial(shutil.copyfileobj, content)) != name:
                raise self._damaged(f"{info.name} does not have that SHA-256")
        if text is None:
            raise self._damaged(f"it has no {manifest.NAME}")
        if checksum not in (None, manifest.checksum(text)):
            raise self._damaged(f"{manifest.NAME} has changed since it was written")
        document = json.loads(text)
        if document["version"] not in range(1, manifest.FORMAT + 1):
            cause = f"{self._path} has the newer bundle format {document['version']}"
            raise InputError(cause, "Upgrade envbuild.")
        if checksum is None and not bundles.predates_checksums(document["made_by"]):
            raise self._damaged(f"it has no {manifest.CHECKSUM_NAME}")
        return manifest.Manifest.model_validate(bundles.upgrade(document, self._store, self._stored))

    def _stored(self, sha256: str) -> Path:
        if re.fullmatch("[0-9a-f]{64}", sha256) and (path := self._store.find(sha256)):
            return path
        raise self._damaged(f"it lacks store/{sha256}")

    def _restore_program(self, name: str, sha256: str) -> Path:
        return restore_program(self._store, name, self._stored(sha256).read_bytes())
