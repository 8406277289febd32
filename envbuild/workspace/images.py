"""Find an environment's image in the engine or the store, and judge whether it is ours and current."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild.base import atomic
from envbuild.base.diagnostics import warn
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.errors import HostError, InputError
from envbuild.image.config import INPUTS_LABEL
from envbuild.image.lookup import Image, inspect_image, why_not_from, why_not_ours
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render.model import Recipe
from envbuild.render.recipe import FORMAT_LABEL
from envbuild.sources.steps import LAYER_FORMAT
from envbuild.store.layout import CHOSEN, PULLED
from envbuild.store.tree_cache import TreeCache
from envbuild.workspace import Workspace

if TYPE_CHECKING:
    from envbuild.build.builder import Builder
    from envbuild.engine.client import Engine
    from envbuild.image.contents import Contents
    from envbuild.image.evidence import Evidence
    from envbuild.image.pulled import PulledImage
    from envbuild.image.stack import StoredImage
    from envbuild.migrate.images import Comparison


class Judge(ExitStack):
    """Judges whether images are ours, and are what an environment's matrix, lock and files describe now.

    This release's image is known by its recipe's key, with its layers and its config. Another release has
    other keys, so its image is known by what it holds. That takes longer, and the store keeps the verdict.
    """

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        super().__init__()
        self._workspace = workspace
        self._environment = environment

    def why_not_current(self, image: Image, evidence: "Evidence | None" = None) -> str | None:
        """Return why the image is not current, or None if it is.

        Give `evidence` for an image that comes from a registry. Its lock and variables are then read too.
        """
        if why := self._workspace.why_stale(self._environment):
            return f"the lock is out of date: {why}"
        recipe = self._workspace.recipe(self._environment)
        if why := why_not_ours(image):
            return why
        has_our_keys = is_of_this_release(image) or image.labels[INPUTS_LABEL] == recipe.key
        if has_our_keys and ((why := why_not_from(image, recipe)) or not evidence):
            return why
        # Most commands are done by here, and need not import what reads an image's files.
        from envbuild.image.evidence import EngineEvidence, why_record_differs

        evidence = evidence or EngineEvidence(self._workspace.engine, image)
        if has_our_keys:
            return why_record_differs(image, evidence, self._environment, self._locked, recipe)
        return self._comparison.why_differs(image, evidence)

    def has_same_lock(self, image: Image, evidence: "Evidence | None" = None) -> bool:
        from envbuild.image.evidence import EngineEvidence, has_lock

        evidence = evidence or EngineEvidence(self._workspace.engine, image)
        return has_lock(evidence, self._environment, self._locked)

    @property
    def _locked(self) -> Locked:
        return self._workspace.lock[self._environment.key]

    @cached_property
    def _comparison(self) -> "Comparison":
        from envbuild.migrate.images import Comparison

        workspace, environment = self._workspace, self._environment
        recipe = workspace.recipe(environment)
        engine = partial(_present_engine, workspace)
        return Comparison(workspace.store, lambda: self._builder, engine, environment, self._locked, recipe)

    @cached_property
    def _builder(self) -> "Builder":
        return self.enter_context(self._workspace.building())


def _present_engine(workspace: Workspace) -> "Engine":
    """Return the engine in which another release's image is compared. None is installed just for that."""
    if engine := workspace.engine_if_any:
        return engine
    raise HostError("that takes a container engine, and none answers")


def evidence_of(
    workspace: Workspace, environment: Environment, pulled: "PulledImage", cleanup: ExitStack
) -> "Evidence":
    """Return the files of a published image. If judging loads it, it stays until `cleanup` ends."""
    from envbuild.build.pulled import PulledEvidence
    from envbuild.image.evidence import EngineEvidence

    engine = workspace.engine_if_any
    if engine and (image := inspect_image(engine, environment.image)) and image.id == pulled.published.id:
        return EngineEvidence(engine, image)
    return PulledEvidence(pulled, partial(_present_engine, workspace), cleanup)


def why_not_current(
    workspace: Workspace, environment: Environment, image: Image, evidence: "Evidence | None" = None
) -> str | None:
    """Return why an image is not envbuild's build of what the environment describes now, or None if it is."""
    with Judge(workspace, environment) as judge:
        return judge.why_not_current(image, evidence)


def is_current(workspace: Workspace, environment: Environment, image: Image | None) -> bool:
    return image is not None and not why_not_current(workspace, environment, image)


def is_of_this_release(image: Image) -> bool:
    """Return whether the image's key can be compared with this release's."""
    return image.labels.get(FORMAT_LABEL) == LAYER_FORMAT


def locked_recipe(workspace: Workspace, environment: Environment) -> Recipe:
    """Return the environment's recipe. Raise InputError if the lock is out of date."""
    if why := workspace.why_stale(environment):
        raise InputError(
            f"{workspace.lock_path} is out of date for {environment.key}: {why}",
            "Run `envbuild lock`, or get the lock that goes with this matrix.",
        )
    return workspace.recipe(environment)


def own_image(workspace: Workspace, environment: Environment) -> Image | None:
    """Return this matrix's image of the environment, or None if the engine has none.

    This is usually the image under the environment's tag. Two matrices with the same name share their tags,
    though. So if envbuild made the tagged image for another matrix, the right one is looked up in the tag's
    history. Any other image in the engine may be a stranger's, whose labels can claim any inputs.
    """
    engine, tag = workspace.engine, environment.image
    tagged = inspect_image(engine, tag)
    if not tagged or why_not_ours(tagged) or is_current(workspace, environment, tagged):
        return tagged
    others = workspace.history.read(tag)
    own = others.pop(workspace.history.matrix, [])
    if own and own[0] == tagged.engine_id:
        return tagged
    if not own and was_pulled_by_tag(workspace, tagged):
        return tagged
    if not workspace.why_stale(environment):
        for identity in chain(own, *others.values()):
            earlier = inspect_image(engine, identity)
            if earlier and not why_not_from(earlier, workspace.recipe(environment)):
                return replace(earlier, reference=tag)
    if not any(tagged.engine_id in ids and Path(matrix).exists() for matrix, ids in others.items()):
        return tagged
    latest = inspect_image(engine, own[0]) if own else None
    return replace(latest, reference=tag) if latest else None


def existing_image(workspace: Workspace, environment: Environment) -> Image:
    """Return this matrix's image of the environment, even if outdated. Raise InputError if there is none."""
    if image := own_image(workspace, environment):
        return image
    cause = f"the engine has no image {environment.image}"
    if workspace.engine.image(environment.image):
        cause += " of this matrix: the one with that tag is another matrix's"
    raise InputError(
        cause,
        f"Run `envbuild build {environment.arguments}` or `envbuild pull {environment.arguments}` first.",
    )


def image_in_store(workspace: Workspace, environment: Environment) -> "StoredImage | None":
    """Return the image that the matrix and lock describe, if it has been built with this store.

    Call this, and use the result, inside `workspace.using_store()`.
    """
    from envbuild.build.builder import stored_image

    if workspace.why_stale(environment):
        return None
    return stored_image(workspace.recipe(environment), workspace.fetcher, TreeCache(workspace.store))


@contextmanager
def pulled_image(
    workspace: Workspace, environment: Environment, *, or_chosen: bool = False
) -> "Iterator[PulledImage | None]":
    """Yield the image that `pull` left in the store, if it is current and no engine has a current one.

    With `or_chosen`, one that the user pulled with `--tag` comes before any other, and may be stale.
    """
    if not (workspace.store.root / PULLED / digest(environment.image)).exists():
        yield None
        return
    from envbuild.image.pulled import Puller, pulling

    # The engine usually has the image by now, and then there is no need to wait for a pull or an export.
    found = Puller(workspace.store, environment.image).kept()
    image = own_image(workspace, environment) if found and workspace.engine_if_any else None
    if not found or (image and image.id == found.published.id):
        yield None
        return
    with pulling(workspace.store, environment.image) as puller:
        if not (kept := puller.kept()):
            yield None
        elif or_chosen and was_pulled_by_tag(workspace, replace(kept.image, reference=environment.image)):
            yield kept
        elif image and (
            (or_chosen and was_pulled_by_tag(workspace, image)) or is_current(workspace, environment, image)
        ):
            yield None
        else:
            yield None if why_pulled_is_stale(workspace, environment, kept) else kept


def why_pulled_is_stale(workspace: Workspace, environment: Environment, pulled: "PulledImage") -> str | None:
    with ExitStack() as cleanup:
        return why_not_current(
            workspace, environment, pulled.image, evidence_of(workspace, environment, pulled, cleanup)
        )


def load_pulled(workspace: Workspace, environment: Environment, pulled: "PulledImage") -> Image:
    """Load a published image into the engine, as the environment's."""
    from envbuild.build.pulled import loaded

    if not pulled.repository:
        say(f"{environment.image}: loading {pulled.reference} from the store")
    with loaded(workspace.engine, pulled) as image:
        workspace.engine.tag(image.engine_id, environment.image)
    image = replace(image, reference=environment.image)
    workspace.history.record(workspace.engine, environment.image, image)
    return image


def load_from_store(workspace: Workspace, environment: Environment) -> None:
    """Load the image that `pulled_image` finds, current or chosen. That needs no network."""
    with pulled_image(workspace, environment, or_chosen=True) as pulled:
        if pulled:
            load_pulled(workspace, environment, pulled)


def current_inputs(workspace: Workspace, environment: Environment) -> str:
    """Return the hash in the immutable tag of the current image, which another release may have built."""
    key = locked_recipe(workspace, environment).key
    # An environment that has never had an image here needs no engine for this.
    if workspace.history.matrix in workspace.history.read(environment.image):
        with suppress(HostError):
            if (image := own_image(workspace, environment)) and is_current(workspace, environment, image):
                return image.labels[INPUTS_LABEL]
    return key


def record_pulled_by_tag(workspace: Workspace, image: Image) -> None:
    """Record that the user pulled this image by its tag, although the lock describes another."""
    atomic.write_text(workspace.store.folder(CHOSEN) / digest(image.reference), image.id)


def was_pulled_by_tag(workspace: Workspace, image: Image) -> bool:
    note = workspace.store.root / CHOSEN / digest(image.reference)
    return note.exists() and note.read_bytes() == image.id.encode()


def forget_pulled_by_tag(workspace: Workspace, environment: Environment) -> None:
    (workspace.store.root / CHOSEN / digest(environment.image)).unlink(missing_ok=True)


def accept_if_chosen(workspace: Workspace, image: Image, why: str) -> bool:
    """Return whether the user chose this stale image with `pull --tag`, and warn of it if so."""
    is_chosen = was_pulled_by_tag(workspace, image)
    if is_chosen:
        message = f"{image.reference} is stale, and is used since you chose it with `pull --tag`: {why}"
        warn("stale-image", message)
    return is_chosen


def stale_error(environment: Environment, why: str) -> InputError:
    return InputError(
        f"{environment.image} was not built from the matrix, the lock and your files as they are now: {why}",
        f"Run `envbuild build {environment.arguments}`.",
    )


def not_in_store(environment: Environment) -> InputError:
    return InputError(
        f"no container engine answers, and the store has no {environment.image} for the matrix, "
        "the lock and your files as they are now",
        f"Run `envbuild pull {environment.arguments}` or `envbuild build {environment.arguments}` first.",
    )


def current_image(workspace: Workspace, environment: Environment, *, or_chosen: bool = False) -> Image:
    """Return the environment's image. Raise InputError if it is missing or stale.

    With `or_chosen`, an image that the user pulled with `--tag` may be stale.
    """
    image = existing_image(workspace, environment)
    why = why_not_current(workspace, environment, image)
    if why and not (or_chosen and accept_if_chosen(workspace, image, why)):
        raise stale_error(environment, why)
    return image


def contents_of(workspace: Workspace, names: Iterable[str]) -> "list[Contents]":
    """Read the files of some images, each named by its environment or by its reference."""
    from envbuild.image.contents import read_contents

    with workspace.using_store():
        found = [_named_image(workspace, name) for name in names]
        return [read_contents(workspace.engine, image, stored) for image, stored in found]


def _named_image(workspace: Workspace, name: str) -> "tuple[Image, StoredImage | None]":
    # A reference needs no matrix.
    environment = None if ":" in name else workspace.plan.environments.get(name)
    if not environment:
        if image := inspect_image(workspace.engine, name):
            return image, None
    elif image := own_image(workspace, environment):
        return image, image_in_store(workspace, environment)
    reference = environment.image if environment else name
    raise InputError(f"the engine has no image {reference}", "Build or pull it first.")
