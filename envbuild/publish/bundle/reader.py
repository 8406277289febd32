"""Open a bundle: copy its files into the store, and use it in place of a matrix and a lock."""

import json
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from envbuild.base import atomic, logs
from envbuild.base.progress import say
from envbuild.errors import HostError, InputError
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade
from envbuild.lock.update import LockUpdate
from envbuild.matrix.load import Location
from envbuild.migrate import model as legacy
from envbuild.plan.model import Environment, Plan
from envbuild.publish.bundle import manifest
from envbuild.sources.steps import LAYER_FORMAT
from envbuild.store import archives
from envbuild.store.leases import command_lease
from envbuild.workspace import Workspace

_MAX_MANIFEST_BYTES = 128 * 2**20
_WITHOUT_CHECKSUM = ("0.1.0", "0.2.0")


@contextmanager
def open_bundle(path: Path, *, offline: bool) -> Iterator[Workspace]:
    """Yield a workspace whose environments and lock come from a bundle."""
    with ExitStack() as cleanup:
        yield _BundleWorkspace(path, cleanup, offline=offline)


class _BundleWorkspace(Workspace):
    def __init__(self, path: Path, cleanup: ExitStack, *, offline: bool) -> None:
        super().__init__(Location(path, shipped=False), cleanup, locked=True, offline=offline)
        self._path = path
        self._first_format: dict[str, legacy.LegacyRecipe] = {}
        cleanup.enter_context(command_lease(self.store))
        say(f"Reading {path}")
        try:
            contents = self._import_files()
            self.lock = lock_file.loads(self._stored(contents.lock).read_bytes(), f"the lock in {path}")
            environments = {}
            for name, saved in contents.environments.items():
                environments[name] = one = manifest.load_environment(name, saved, self._restore_program)
                base = self.lock[one.key].base
                if contents.version == 1:
                    files = {file.sha256: file for file in self.lock[name].files()}
                    self._first_format[name] = manifest.load_first_format(saved, files, base, self._stored)
                else:
                    self._recipes[one.key] = manifest.load_recipe(saved, base, self._stored)
        except (ValueError, LookupError, TypeError, RecursionError, tarfile.TarError) as error:
            raise self._damaged(" ".join(str(error).split())[:200]) from error
        if contents.version > 1 and contents.layer_format != LAYER_FORMAT:
            say(
                f"{path} was made by envbuild {logs.printable(contents.made_by)}, which writes layers in "
                "another way. The packages are the same, but the image's ID will differ from that release's."
            )
        self.plan = Plan(environments)
        self._base_images = {name: saved.base_image for name, saved in contents.environments.items()}

    def bundled_in_0_1(self, environment: Environment) -> legacy.LegacyRecipe | None:
        return self._first_format.get(environment.name)

    def why_stale(self, environment: Environment) -> str | None:
        return None

    def lock_each(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> LockUpdate:
        """Load the base images into the engine. A bundle's lock never changes."""
        for sha256 in set(filter(None, (self._base_images[one.name] for one in environments))):
            with self._stored(sha256).open("rb") as archive:
                if error := self.engine.load(iter(partial(archive.read, 1 << 20), b"")):
                    raise HostError(f"the engine did not take the base image: {error}", "See its own log.")
        return LockUpdate(self.lock, False, {})

    def _damaged(self, detail: str) -> InputError:
        return InputError(
            f"{self._path} is not a whole bundle: {detail}", "Copy it again, or make a new one."
        )

    def _import_files(self) -> manifest.Manifest:
        """Copy the bundle's files into the store, verify their hashes, and return the manifest."""
        text = checksum = None
        for info, content in archives.members(self._path, f"{self._path.name}.tar"):
            folder, _, name = info.name.partition("/")
            if content is None and not info.isdir():
                raise self._damaged(f"{info.name!r} is a link or a device, which no bundle holds")
            if content and info.name == manifest.NAME:
                text = content.read(_MAX_MANIFEST_BYTES)
            elif content and info.name == manifest.CHECKSUM_NAME:
                checksum = content.read(_MAX_MANIFEST_BYTES)
            elif (
                content
                and folder == "store"
                and self.store.write(partial(shutil.copyfileobj, content)) != name
            ):
                raise self._damaged(f"{info.name} does not have that SHA-256")
        if text is None:
            raise self._damaged(f"it has no {manifest.NAME}")
        if checksum not in (None, manifest.checksum(text)):
            raise self._damaged(f"{manifest.NAME} has changed since it was written")
        document = json.loads(text)
        if document["version"] not in range(1, manifest.FORMAT + 1):
            cause = f"{self._path} has the newer bundle format {document['version']}"
            raise InputError(cause, "Upgrade envbuild.")
        contents = manifest.Manifest.model_validate(document)
        if checksum is None and contents.made_by not in _WITHOUT_CHECKSUM:
            raise self._damaged(f"it has no {manifest.CHECKSUM_NAME}")
        return contents

    def _stored(self, sha256: str) -> Path:
        if re.fullmatch("[0-9a-f]{64}", sha256) and (path := self.store.find(sha256)):
            return path
        raise self._damaged(f"it lacks store/{sha256}")

    def _restore_program(self, name: str, sha256: str) -> Path:
        """Copy a check's file out of the store under its original name, and return the copy's path."""
        if Path(name).name != name or name == "..":
            raise self._damaged(f"{name!r} is not a file's name")
        path = self.store.folder("programs") / sha256 / name
        with atomic.replacing(path) as file:
            file.write(self._stored(sha256).read_bytes())
        return path
