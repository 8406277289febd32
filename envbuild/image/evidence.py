"""Read what an image records about itself, and compare that with an environment. Nothing in it is run."""

import tarfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.errors import HostError, InputError
from envbuild.image.contents import FileState, layers_in_engine
from envbuild.image.lookup import Image, why_not_ours
from envbuild.image.stack import Stack
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render import final_files
from envbuild.render.model import Recipe
from envbuild.render.recipe import FORMAT_LABEL, lock_in_image
from envbuild.sources.model import Role
from envbuild.store.tree import EntryReader

_ACTIVATED = "usr/share/envbuild/activated"
"""The variables that the activation of conda's packages added."""
_PROFILE = "etc/profile.d/envbuild.sh"


class Evidence(Protocol):
    """An image's files, wherever it is. Each method reads no more than it must."""

    def read(self, path: str) -> bytes | None:
        """Return one of the small files that envbuild puts in the top layers, or None if there is none."""

    def layer(self, index: int) -> Mapping[str, FileState]:
        """Return the files of one layer, by their absolute paths."""

    def in_engine(self) -> str:
        """Return the engine's ID for the image, after pulling it if need be."""


@dataclass(frozen=True)
class EngineEvidence:
    """The files of an image that the engine has."""

    engine: Engine
    image: Image

    def read(self, path: str) -> bytes | None:
        return _read_file(self.engine, self.image.engine_id, path)

    def layer(self, index: int) -> Mapping[str, FileState]:
        return self._layers[index]

    def in_engine(self) -> str:
        return self.image.engine_id

    @cached_property
    def _layers(self) -> Sequence[Mapping[str, FileState]]:
        return layers_in_engine(self.engine, self.image)


def why_record_differs(
    image: Image, evidence: Evidence, environment: Environment, locked: Locked, recipe: Recipe
) -> str | None:
    """Return how the image's config, lock or variables differ from the environment's, or None if they do not.

    This uses no hash that envbuild made, so it holds for the images of any release.
    """
    if why := why_not_ours(image):
        return why
    if image.platform != str(recipe.platform):
        return f"it is for {image.platform}"
    names = {*recipe.labels, *(name for name in image.labels if not name.startswith("envbuild."))}
    if any(image.labels.get(name) != recipe.labels.get(name) for name in names - {FORMAT_LABEL}):
        return "it has another name or other components or labels"
    if image.startup != recipe.startup:
        return "it has another command, entrypoint, workdir, user, port or health check"
    if not has_lock(evidence, environment, locked):
        return f"its /{final_files.LOCK_IN_IMAGE} lists other files"
    activated = _parse_variables(evidence.read(_ACTIVATED) or b"")
    # Activation may hide a variable in the config, but not in the profile.
    expected = final_files.contents(recipe.variables, "")[_PROFILE].encode()
    has_profile = set(expected.splitlines()) == set((evidence.read(_PROFILE) or b"").splitlines())
    if image.variables != {**recipe.variables, **activated} or not has_profile:
        return "it has other variables"
    return None


def has_lock(evidence: Evidence, environment: Environment, locked: Locked) -> bool:
    """Return whether the lock inside the image lists the same files as the environment's."""
    try:
        found = _listed(evidence.read(final_files.LOCK_IN_IMAGE) or b"")
    except InputError:
        return False
    return found == _listed(lock_in_image(environment, locked))


def _listed(text: bytes | str) -> dict[str, object]:
    """Return what a lock puts into an image. How it was asked for, and by which tools, does not count."""
    return {
        key: (
            one.base and one.base.content,
            {
                (group, file.sha256, file.filename, file.subdirectory, file.editable)
                for group, file in one.entries()
                if group.role is not Role.TOOL
            },
        )
        for key, one in lock_file.loads(text, "an image's lock").items()
    }


def _read_file(engine: Engine, image: str, path: str) -> bytes | None:
    """Return a file of an image, or None if it has none. No code from the image runs."""
    with container(engine, image, ["true"]) as unstarted:
        try:
            return unstarted.read(f"/{path}")
        except tarfile.TarError:
            return None
        except HostError as error:
            if getattr(error.__cause__, "status_code", None) == 404:
                return None
            raise


def activated_in_image(engine: Engine, image: str, recipe: Recipe) -> dict[str, str]:
    return _parse_variables(_read_file(engine, image, _ACTIVATED) or b"") if recipe.activates else {}


def activated_in_stack(stack: Stack) -> dict[str, str]:
    if not (entry := stack.files.get(_ACTIVATED)):
        return {}
    with closing(EntryReader()) as reader:
        return _parse_variables(b"".join(reader.chunks(entry)))


def _parse_variables(content: bytes) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in content.decode(errors="replace").split("\0")[:-1])
