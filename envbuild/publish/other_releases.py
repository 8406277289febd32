"""Find the image that another release of envbuild published for an environment.

Its tag holds a hash that only that release can compute. So the environment's tags are listed, and each image
is judged by what it records, which is read from the registry as far as it can be.
"""

import tarfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

from envbuild.base.progress import say
from envbuild.engine import remote
from envbuild.engine.reference import Reference
from envbuild.errors import HostError
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.contents import FileState, layer_files
from envbuild.image.lookup import as_image, inspect_image
from envbuild.image.saved import decompressed
from envbuild.plan.model import Environment
from envbuild.publish import names
from envbuild.registry.client import PublishedImage, Repository
from envbuild.workspace import Workspace
from envbuild.workspace.images import Judge, is_of_this_release


@dataclass(frozen=True)
class Search:
    """The result of looking through a registry for another release's image."""

    inputs: str | None
    """The hash in the immutable tag of the image that is current, if there is one."""
    nearest: tuple[Reference, str] | None = None
    """Otherwise an image with the same lock, and why it is not current."""


@contextmanager
def search(workspace: Workspace, environment: Environment, registry: str) -> Iterator[Search]:
    """Yield the result. An image that had to be pulled stays in the engine until the block ends."""
    moving = names.moving(registry, environment)
    with ExitStack() as cleanup:
        repository = workspace.repository(moving.repository)
        judge = cleanup.enter_context(Judge(workspace, environment))
        nearest = None
        for reference, published in _candidates(repository, registry, environment):
            image = as_image(published, str(reference))
            if is_of_this_release(image):
                continue
            evidence = _RegistryEvidence(workspace, environment, repository, reference, published, cleanup)
            if not (why := judge.why_not_current(image, evidence)):
                yield Search(image.labels[INPUTS_LABEL])
                return
            if not nearest and judge.has_same_lock(image, evidence):
                nearest = reference, why
        yield Search(None, nearest)


def _candidates(
    repository: Repository, registry: str, environment: Environment
) -> Iterator[tuple[Reference, PublishedImage]]:
    """Yield the images under the environment's immutable tags, starting with that of its newest push."""

    def tags() -> Iterator[str]:
        if newest := repository.image(environment.name, environment.platform):
            yield names.immutable_tag(environment, newest.labels.get(INPUTS_LABEL, ""))
        yield from repository.tags()

    seen = set()
    for tag in tags():
        promised = names.hash_in(tag, environment)
        if not promised or tag in seen:
            continue
        seen.add(tag)
        published = repository.image(tag, environment.platform)
        if published and published.labels.get(INPUTS_LABEL, "").startswith(promised):
            yield names.immutable(registry, environment, promised), published


@dataclass
class _RegistryEvidence:
    workspace: Workspace
    environment: Environment
    repository: Repository
    reference: Reference
    published: PublishedImage
    cleanup: ExitStack
    _engine_id: str = field(default="", init=False)

    def read(self, path: str) -> bytes | None:
        return self._top_files.get(path)

    def layer(self, index: int) -> Mapping[str, FileState]:
        with self._open(index) as stream:
            return layer_files(stream)

    def in_engine(self) -> str:
        if not self._engine_id:
            engine = self.workspace.engine
            self.cleanup.enter_context(remote.temporary_tag(engine, self.reference))
            say(f"{self.environment.image}: pulling {self.reference}")
            remote.pull(engine, self.reference, self.environment.platform)
            pulled = inspect_image(engine, str(self.reference))
            if not pulled or pulled.id != self.published.id:
                raise remote.failure("pull", self.reference, "the engine did not get the image that it holds")
            self._engine_id = pulled.engine_id
        return self._engine_id

    @cached_property
    def _top_files(self) -> dict[str, bytes]:
        files = {}
        for index, name in enumerate(as_image(self.published).layer_names):
            if name == "image":
                with (
                    self._open(index) as stream,
                    tarfile.open(fileobj=decompressed(stream), mode="r|") as layer,
                ):
                    for info in layer:
                        if info.isreg() and (content := layer.extractfile(info)):
                            files[info.name.removeprefix("./")] = content.read()
        return files

    @contextmanager
    def _open(self, index: int) -> Iterator[IO[bytes]]:
        with self.workspace.store.scratch() as folder, (folder / "layer").open("w+b") as file:
            try:
                self.repository.download(self.published.layers[index], file)
                file.seek(0)
                yield file
            except (tarfile.TarError, LookupError) as error:
                raise HostError(f"a layer of {self.reference} cannot be read: {error}") from error
