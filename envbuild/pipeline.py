"""The main job: lock, pull or build, and check environments. One's failure does not stop the others."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import TYPE_CHECKING

from envbuild.check.options import DATA_INPUT, CheckOptions, check_names
from envbuild.check.result import CheckResult, Outcome
from envbuild.errors import BuildError, EnvbuildError, HostError, InputError, as_envbuild_error, suggest
from envbuild.hashing import digest
from envbuild.image.config import BuildMethod
from envbuild.image.lookup import Image, find_up_to_date, inspect_image
from envbuild.local_images import existing_image, is_current, own_image, warn_if_stale, was_pulled_by_tag
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.publish.names import registry_of
from envbuild.workspace import Workspace

if TYPE_CHECKING:
    from envbuild.build.builder import Builder


def build(
    workspace: Workspace,
    environments: Sequence[Environment],
    checks: CheckOptions | None,
    *,
    no_cache: bool = False,
    registry: str | None = None,
    jobs: int = 1,
    builder: BuildMethod = "direct",
) -> list[Outcome]:
    """With `checks` None, the images are not checked. What `registry` has is pulled instead of built."""
    if checks:
        _refuse_idle_options(environments, checks)
    cleanup = ExitStack()

    @cache
    def started_builder() -> "Builder":
        """Its imports take longer than finding that nothing has changed."""
        from envbuild.build.builder import Builder

        cleanup.enter_context(workspace.using_store())
        made = Builder(
            workspace.engine, workspace.store, workspace.fetcher, no_cache=no_cache, jobs=jobs, method=builder
        )
        return cleanup.enter_context(closing(made))

    def start(environment: Environment) -> Callable[[], Image]:
        """Returns the function that waits for the image."""
        if released := workspace.bundled_in_0_1(environment):
            from envbuild.legacy.builder import build as build_as_released

            names = {file.sha256: file.filename for file in workspace.lock[environment.name].files()}
            return partial(build_as_released, engine, workspace.store, released, names, no_cache=no_cache)
        recipe = workspace.recipe(environment)
        image = None if no_cache else find_up_to_date(engine, recipe, builder)
        if not image and registry and not no_cache and not workspace.offline and builder == "direct":
            image = _published(workspace, environment, registry)
        if image:
            return partial(_up_to_date, image)
        started_builder().prefetch(recipe)
        return partial(started_builder().build, recipe)

    def finish(environment: Environment) -> Image:
        image = waiting[environment.name]()
        workspace.history.record(workspace.engine, environment.image, image)
        return image

    with cleanup:
        try:
            engine = workspace.engine
            workspace.ensure_locked(environments)
            waiting = {one.name: start(one) for one in environments}
        except EnvbuildError as error:
            return [Outcome(one.name, one.image, error=error) for one in environments]
        return [_outcome(workspace, one, finish, checks) for one in environments]


def test(workspace: Workspace, environments: Sequence[Environment], checks: CheckOptions) -> list[Outcome]:
    _refuse_idle_options(environments, checks)

    def existing(environment: Environment) -> Image:
        image = existing_image(workspace, environment)
        workspace.ensure_locked([environment])
        warn_if_stale(workspace, environment, image)
        return image

    return [_outcome(workspace, one, existing, checks) for one in environments]


def ensure_image(workspace: Workspace, environment: Environment) -> Image:
    """Make the environment's tag name a current image, without checking it. This is silent if it does."""
    image = own_image(workspace, environment)
    if image and (is_current(workspace, environment, image) or was_pulled_by_tag(workspace, image)):
        warn_if_stale(workspace, environment, image)
        if (workspace.engine.image(environment.image) or {}).get("Id") != image.engine_id:
            workspace.engine.tag(image.engine_id, environment.image)
        return image
    (outcome,) = build(workspace, [environment], None, registry=registry_of(workspace, None))
    if outcome.error:
        raise outcome.error
    return existing_image(workspace, environment)


def _up_to_date(image: Image) -> Image:
    say(f"{image.reference} is up to date")
    return image


def _published(workspace: Workspace, environment: Environment, registry: str) -> Image | None:
    from envbuild.publish.pull import pull

    image = inspect_image(workspace.engine, environment.image)
    if is_current(workspace, environment, image):
        return image
    try:
        pull(workspace, environment, registry)
    except (BuildError, HostError) as error:
        # The registry only saves time, so its trouble must not stop a build.
        say(f"{environment.image}: building it here; {error.cause}")
        return None
    return existing_image(workspace, environment)


def _outcome(
    workspace: Workspace,
    environment: Environment,
    obtain: Callable[[Environment], Image],
    checks: CheckOptions | None,
) -> Outcome:
    image, error = None, None
    results: list[CheckResult] = []
    try:
        image = obtain(environment)
        if checks:
            from envbuild.check.record import VerdictRecord
            from envbuild.check.runner import Runner

            locked = workspace.lock[environment.name]
            record = VerdictRecord(workspace.store, environment, locked, image.id)
            runner = Runner(
                workspace.engine, workspace.store, workspace.fetcher, environment, locked, image, checks
            )
            # Verdicts are read from logs that are named after the image, which another run would overwrite.
            with workspace.store.exclusive(digest("checks", environment.image), _announcer(environment)):
                for result in runner.run():
                    results.append(result)
                    record.add(result)
    except (EnvbuildError, OSError) as caught:
        error = as_envbuild_error(caught)
    return Outcome(
        environment.name,
        environment.image,
        image.id if image else None,
        image.size if image else None,
        tuple(results),
        error,
    )


def _announcer(environment: Environment) -> Callable[[], None]:
    """Says once what the wait is for."""
    return cache(lambda: say(f"{environment.image}: waiting for another envbuild to finish checking it"))


def _refuse_idle_options(environments: Sequence[Environment], checks: CheckOptions) -> None:
    known = {name for one in environments for name in check_names(one)}
    for name in checks.only:
        if name not in known:
            raise InputError(f"there is no check '{name}'", suggest(name, known))
    if checks.data and not any(DATA_INPUT in check.inputs for one in environments for check in one.checks):
        raise InputError(f"no check here has an input named '{DATA_INPUT}' to replace", "Leave out --data.")
