"""Use a published image by its name, in place of a matrix and a lock.

The registry is asked each time, since a tag moves. The store keeps its last answer for when it gives none.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from envbuild.base import atomic, logs
from envbuild.base.diagnostics import notice, warn
from envbuild.base.hashing import digest
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, Platform, host_platform, parse_platform
from envbuild.base.progress import say
from envbuild.errors import BuildError, HostError, InputError, suggest
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image, as_image, inspect_image, why_not_ours
from envbuild.image.pulled import pulling
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.matrix.load import Location
from envbuild.matrix.schema import Base
from envbuild.plan.model import Environment, Plan
from envbuild.publish import description
from envbuild.publish.attachments import DESCRIPTION, SBOM, attached, publisher_checks
from envbuild.publish.names import PublishedName, parse_name
from envbuild.publish.result import Transferred, each
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.errors import AccessDenied, PlatformNotFound, TagNotFound
from envbuild.render import final_files
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.sources.debian import DEBIAN
from envbuild.sources.debian.request import DebianRequest
from envbuild.store.layout import PUBLISHED
from envbuild.workspace import Workspace
from envbuild.workspace.project import Project, PublishedSource
from envbuild.workspace.session import Session

_TELL = "Tell whoever published it. `docker run` can still start the image."


@dataclass(frozen=True)
class _Found:
    """What a name stands for."""

    image: PublishedImage
    lock: bytes
    description: bytes | None
    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@contextmanager
def open_published(
    text: str, platform: str | None, *, offline: bool, must_ask: bool = False
) -> Iterator[Workspace]:
    """Yield a workspace whose only environment is a published image. Its large layers are not pulled yet.

    With `must_ask`, the registry's last answer does not do in place of a new one.
    """
    with Session(offline=offline) as session:
        lookup = _Lookup(session, parse_name(text), platform)
        yield Workspace(session, lookup.project(lookup.find(must_ask=must_ask)), locked=True)


def image_of(workspace: Workspace, environment: Environment) -> Image:
    """Return the image of a workspace from `open_published`, after pulling it unless the engine has it."""
    source, engine, tag = workspace.published, workspace.engine, environment.image
    assert source and source.image
    image = inspect_image(engine, tag)
    if image and image.id == source.image.id:
        return image
    from envbuild.build.pulled import loaded

    say(f"Pulling {source.name}")
    with pulling(workspace.store, tag) as puller:
        pulled = puller.image(workspace.repository(source.repository), source.image, source.name)
        with loaded(engine, pulled) as image:
            engine.tag(image.engine_id, tag)
    return replace(image, reference=tag)


def pull_published(text: str, platform: str | None) -> list[Transferred]:
    """Load a published image into the engine, and return the one result."""

    def pull(one: Environment) -> Transferred:
        image = image_of(workspace, one)
        source = workspace.published
        assert source and source.image
        claims = publisher_checks(workspace.repository(source.repository), source.image.descriptor)
        result = Transferred(one.name, one.image, image.id, image.size, platform=str(one.platform))
        return replace(result, tags=(source.name,), publisher_checks=claims)

    with open_published(text, platform, offline=False, must_ask=True) as workspace:
        return each(workspace.plan.select(()), pull)


def published_sbom(text: str, platform: str | None, *, offline: bool) -> tuple[str, str]:
    """Return a name for a published image's files, and the SBOM that it has or else one from its lock."""
    from envbuild.image.sbom import sbom_of_lock

    with Session(offline=offline) as session:
        lookup = _Lookup(session, parse_name(text), platform)
        found = lookup.find()
        if lookup.is_answered and (attached := lookup.sbom(found.image)):
            return lookup.local_tag(found.image), attached
        project = lookup.project(found)
    (environment,) = project.plan.environments.values()
    notice(
        "sbom-from-lock",
        f"This SBOM is made from the lock in {lookup.name}, for lack of its publisher's. It lacks the "
        "licences of Debian's and PyPI's packages and the dependencies of PyPI's, and it takes each Debian "
        "package's version for that of its source.",
    )
    inputs = found.image.labels[INPUTS_LABEL]
    with _reading(f"the lock of {lookup.name}"):
        return environment.image, sbom_of_lock(environment, project.lock[environment.key], inputs)


class _Lookup:
    """Finds what one name stands for, and turns that into a project."""

    def __init__(self, session: Session, name: PublishedName, platform: str | None) -> None:
        self.name = name
        self.is_answered = False
        """Whether `find` got its result from the registry."""
        self._store = session.store
        self._platform = None if platform is None else parse_platform(platform)
        self._source = PublishedSource(
            Location(self._record(self._platform), shipped=False), str(name), name.repository, Plan({})
        )
        # The user chose the registry, and nothing has been asked of this machine yet.
        self._workspace = Workspace(session, Project(self._source, {}), locked=True)

    def _record(self, platform: Platform | None) -> Path:
        return self._store.folder(PUBLISHED) / f"{digest(str(self.name), str(platform))}.json"

    @property
    def _repository(self) -> Repository:
        return self._workspace.repository(self.name.repository)

    def find(self, *, must_ask: bool = False) -> _Found:
        form, path, earlier = TypeAdapter(_Found), self._record(self._platform), None
        with suppress(OSError, ValidationError):
            earlier = form.validate_json(path.read_bytes())
        if self._workspace.offline:
            if not earlier:
                cause = f"{self.name} is not in the store, and --offline forbids fetching it"
                raise HostError(cause, "Run once without --offline.")
            return earlier
        try:
            image = self._image()
            if earlier and earlier.image.id != image.id:
                earlier = None
            lock = earlier.lock if earlier else self._lock_in(image)
            found = _Found(image, lock, attached(self._repository, image.descriptor, DESCRIPTION))
        except (TagNotFound, PlatformNotFound, AccessDenied):
            raise
        except HostError as error:
            if must_ask or not earlier:
                raise
            warn(
                "registry-unreachable",
                f"using what {self.name} was when it was last used here: {error.cause}",
            )
            return earlier
        self.is_answered = True
        # A later command may name the platform that this one left open.
        for record in {path, self._record(PLATFORMS[str(found.image.config)])}:
            with atomic.replacing(record) as file:
                file.write(form.dump_json(found))
        return found

    def _lock_in(self, image: PublishedImage) -> bytes:
        if why := why_not_ours(as_image(image)):
            raise InputError(
                f"{self.name} is not an image as envbuild makes them: {why}",
                "Use `docker run` for it, or write it as the 'base' of a matrix.",
            )
        with pulling(self._store, f"{self.name}, its lock") as puller:
            pulled = puller.image(self._repository, image, str(self.name))
            return pulled.read(final_files.LOCK_IN_IMAGE) or b""

    def _image(self) -> PublishedImage:
        repository, reference = self._repository, self.name.reference
        image = repository.image(reference, self._platform or host_platform() or LINUX_AMD64)
        if image and self._platform in (None, PLATFORMS.get(str(image.config))):
            return image
        if present := repository.platforms(reference):
            raise PlatformNotFound(
                f"{self.name} has an image only for {logs.printable(logs.some_of(present, 5))}",
                "Choose one with --platform.",
            )
        # The tags of attachments and signatures name no image.
        tags = (tag for tag in repository.tags() if tag.isprintable() and not tag.startswith("sha256-"))
        way_out = "Check the name."
        with suppress(HostError):
            if not self.name.has_digest and (some := list(islice(tags, 1000))):
                way_out = suggest(reference, some)
        raise TagNotFound(f"the registry has no image {self.name}", way_out)

    def sbom(self, image: PublishedImage) -> str | None:
        if (content := attached(self._repository, image.descriptor, SBOM)) is None:
            return None
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if json.loads(text := content.decode())["bomFormat"] == "CycloneDX":
                return text
        raise BuildError(f"the SBOM of {self.name} is not CycloneDX JSON", "Tell whoever published it.")

    def local_tag(self, image: PublishedImage) -> str:
        """Return the image's tag in the engine, which is its name if that can be one and means this image."""
        tag, platform = self.name.reference, PLATFORMS[str(image.config)]
        if self.name.has_digest:
            tag = f"digest-{tag.partition(':')[2][:16]}"
        if platform != host_platform():
            tag = f"{tag[:120]}-{platform.architecture}"
        return f"{self.name.repository}:{tag}"

    def project(self, found: _Found) -> Project:
        image = as_image(found.image)
        with _reading(f"the lock of {self.name}"):
            (in_image,) = lock_file.loads(found.lock, "it").values()
            name = image.labels.get(ENVIRONMENT_LABEL, "")
            if not re.fullmatch(r"\w[\w.-]{0,127}", name):
                raise ValueError("it names no environment")
        with _reading(f"the {'lock' if found.description is None else 'description'} of {self.name}"):
            if found.description is None:
                saved = description.description_of_lock(name, in_image, image.variables)
            else:
                saved = description.Statement.model_validate_json(found.description).predicate
            environment, locked = description.load_description(name, saved, in_image, self._store)
        environment = replace(
            environment,
            image=self.local_tag(found.image),
            base=_base_of(locked),
            platform=PLATFORMS[image.platform],
            startup=final_files.as_written(image.startup),
        )
        source = replace(
            self._source,
            plan=Plan({name: environment}),
            image=found.image,
            downloads=tuple(description.downloads(environment, locked)),
            withheld=description.why_skipped(environment, saved.withheld),
            folders=saved.host.folders,
            is_described=found.description is not None,
        )
        return Project(source, {environment.key: locked})


@contextmanager
def _reading(subject: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise BuildError(f"{subject} cannot be used: {_explained(error)}", _TELL) from error


def _explained(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        text = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    elif isinstance(error, InputError):
        text = error.cause
    else:
        text = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return logs.shorten(logs.printable(" ".join(text.split())))


def _base_of(locked: Locked) -> Base:
    request = locked.section(DEBIAN.name).request
    return Base.model_construct(debian=request.release) if isinstance(request, DebianRequest) else Base()
