"""Lock environments, pull or build their images, and run their checks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from envbuild.base.diagnostics import about, notice, recording, reported
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.build.data import data_mounts
from envbuild.check.result import CheckResult, Outcome
from envbuild.check.selection import DATA_INPUT, check_names, given_data, taking_arguments, with_later
from envbuild.errors import BuildError, EnvbuildError, HostError, InputError, as_envbuild_error, suggest
from envbuild.image.config import BuildMethod
from envbuild.image.lookup import Image, find_up_to_date, inspect_image
from envbuild.lock.cuda import report_share
from envbuild.migrate.locks import has_gained_files
from envbuild.plan.model import Environment
from envbuild.publish.names import registry_of
from envbuild.render.left_out import name_left_out
from envbuild.workspace import Workspace
from envbuild.workspace.editable import differs_only_in_code, record_build
from envbuild.workspace.images import (
    Judge,
    accept_if_chosen,
    existing_image,
    forget_pulled_by_tag,
    is_current,
    is_of_this_release,
    load_from_store,
    load_pulled,
    own_image,
    pulled_image,
    stale_error,
    why_not_current,
)

if TYPE_CHECKING:
    from envbuild.check.runner import CheckOptions


def build(
    workspace: Workspace,
    environments: Sequence[Environment],
    checks: "CheckOptions | None",
    *,
    no_cache: bool = False,
    registry: str | None = None,
    jobs: int = 1,
    builder: BuildMethod = "direct",
) -> list[Outcome]:
    """Lock, build and check the environments, and return an outcome for each, in the same order.

    An image that is up to date is not built again. If `registry` is given and has an image for the lock, that
    image is pulled instead of built. With `no_cache`, nothing is reused or pulled, and every layer is built
    again. If `checks` is None, the images are not checked.

    `jobs` is how many environments to build at once. `builder` says who writes the layers: envbuild
    ("direct"), or the engine from the Dockerfile ("dockerfile"). Only "direct" pulls from `registry`.

    Failures are reported in the outcomes. An environment that fails to lock, to build or to pass does not
    stop the others. Raises InputError if `checks` names a check, or replaces an input, that none of the
    environments has.
    """
    workspace.require_trust()
    if checks:
        _validate_check_options(workspace, environments, checks)
    if no_cache or workspace.offline or builder != "direct":
        registry = None
    cleanup = ExitStack()
    # Importing the builder takes longer than finding that nothing changed, so it waits until it is needed.
    building = workspace.building(no_cache=no_cache, jobs=jobs, method=builder)
    started_builder = cache(partial(cleanup.enter_context, building))

    def start(environment: Environment) -> Callable[[], Image]:
        """Start getting the environment's image, and return a function that waits for it."""
        recipe = workspace.recipe(environment)
        name_left_out(recipe.left_out)
        image = None if no_cache else find_up_to_date(workspace.engine, recipe, builder)
        if not image and not no_cache and builder == "direct":
            image = _pulled_earlier(workspace, environment)
        if not image and registry:
            image = _try_pull(workspace, environment, registry)
        if image:
            return partial(_up_to_date, image)
        _require_emulator(workspace, environment)
        report_share(environment, workspace.lock[environment.key], workspace.store)
        started_builder().prefetch(recipe)
        return partial(started_builder().build, recipe)

    with recording(workspace.warnings):
        with cleanup:
            outcomes = list(_build_each(workspace, environments, checks, start))
        return _completed(environments, outcomes)


def test(workspace: Workspace, environments: Sequence[Environment], checks: "CheckOptions") -> list[Outcome]:
    """Run the checks on images that are already built, and return an outcome for each environment.

    Nothing is built or downloaded. A missing image is an error in that environment's outcome, and does not
    stop the others. An image that no longer matches the matrix and lock is still checked, but its outcome is
    `stale` and has an error, unless the user chose that image with `pull --tag`.

    Raises InputError if `checks` names a check, or replaces an input, that no environment has.
    """
    workspace.require_trust()
    _validate_check_options(workspace, environments, checks)
    with recording(workspace.warnings):
        outcomes = []
        for environment in environments:
            with about(environment.key):
                outcomes.append(_test(workspace, environment, checks))
        return _completed(environments, outcomes)


def ensure_image(workspace: Workspace, environment: Environment, *, old_code: bool = False) -> Image:
    """Return the environment's image under its tag, after building or pulling it if needed.

    No checks are run, and nothing is printed if the image is up to date. An image that the user pulled with
    `--tag` is kept, with a warning, even if it does not match the lock. With `old_code`, so is one that lacks
    only edits to the code of editable projects. Call `ensure_locked` first.
    """
    if workspace.published:
        from envbuild.publish.by_name import image_of

        return image_of(workspace, environment)
    load_from_store(workspace, environment)
    image = own_image(workspace, environment)
    if image and _serves(workspace, environment, image, old_code):
        if (workspace.engine.image(environment.image) or {}).get("Id") != image.engine_id:
            workspace.engine.tag(image.engine_id, environment.image)
        return image
    (outcome,) = build(workspace, [environment], None, registry=registry_of(workspace, None))
    if outcome.error:
        raise outcome.error
    return existing_image(workspace, environment)


def _serves(workspace: Workspace, environment: Environment, image: Image, old_code: bool) -> bool:
    if old_code and differs_only_in_code(workspace, environment, image):
        return True
    if why := why_not_current(workspace, environment, image):
        return accept_if_chosen(workspace, image, why)
    record_build(workspace, environment, image)
    return True


def _build_each(
    workspace: Workspace,
    environments: Sequence[Environment],
    checks: "CheckOptions | None",
    start: Callable[[Environment], Callable[[], Image]],
) -> Iterator[Outcome]:
    """Start on every image before waiting for the first, so that their downloads overlap."""
    try:
        _ = workspace.engine  # Without an engine, locking would be wasted.
        failures = dict(workspace.lock_each(environments).failures)
    except EnvbuildError as error:
        failures = {environment.key: error for environment in environments}
    waiting = {}
    for environment in environments:
        if environment.key not in failures:
            try:
                with about(environment.key):
                    waiting[environment.key] = start(environment)
            except (EnvbuildError, OSError) as error:
                failures[environment.key] = as_envbuild_error(error)
    for environment in environments:
        if environment.key in failures:
            yield _failed(environment, failures[environment.key])
        else:
            yield _finish(workspace, environment, waiting[environment.key], checks)


def _finish(
    workspace: Workspace, environment: Environment, wait: Callable[[], Image], checks: "CheckOptions | None"
) -> Outcome:
    with about(environment.key):
        try:
            image = wait()
            workspace.history.record(workspace.engine, environment.image, image)
            forget_pulled_by_tag(workspace, environment)
            record_build(workspace, environment, image)
            # After a build, nothing that the environment needs is left to download.
            data_mounts(workspace.store, workspace.fetcher, environment, workspace.lock[environment.key])
        except (EnvbuildError, OSError) as error:
            return _failed(environment, error)
        return _checked(workspace, environment, image, checks)


def _up_to_date(image: Image) -> Image:
    say(f"{image.reference} is up to date")
    return image


def _pulled_earlier(workspace: Workspace, environment: Environment) -> Image | None:
    """Return the current image that `pull` left in the store, after loading it, or None."""
    try:
        with pulled_image(workspace, environment) as pulled:
            gained = has_gained_files(workspace.lock[environment.key])
            if pulled and (is_of_this_release(pulled.image) or not gained):
                return load_pulled(workspace, environment, pulled)
    except (BuildError, HostError) as error:
        notice("not-pulled", f"{environment.image}: leaving out the image that was pulled; {error.cause}")
    return None


def _try_pull(workspace: Workspace, environment: Environment, registry: str) -> Image | None:
    """Return the published image for the lock, or None if it cannot be pulled."""
    from envbuild.publish.pull import pull_current

    image = inspect_image(workspace.engine, environment.image)
    # Another release's image lacks what the components have gained, which their checks may need.
    other_releases = not has_gained_files(workspace.lock[environment.key])
    if other_releases and is_current(workspace, environment, image):
        return image
    # After an edit to the user's own files, the engine has the packages, and building is the quicker way.
    has_packages = image and is_of_this_release(image) and Judge(workspace, environment).has_same_lock(image)
    try:
        return pull_current(
            workspace, environment, registry, other_releases=other_releases and not has_packages
        )
    except (BuildError, HostError) as error:
        # Pulling only saves time, so a registry error must not stop the build.
        notice("not-pulled", f"{environment.image}: building it here; {error.cause}")
        return None


def _test(workspace: Workspace, environment: Environment, checks: "CheckOptions") -> Outcome:
    try:
        if workspace.published:
            return _checked(workspace, environment, ensure_image(workspace, environment), checks)
        load_from_store(workspace, environment)
        image = existing_image(workspace, environment)
        workspace.ensure_locked([environment])
        why = why_not_current(workspace, environment, image)
        is_accepted = not why or accept_if_chosen(workspace, image, why)
    except (EnvbuildError, OSError) as error:
        return _failed(environment, error)
    has_old_code = not is_accepted and any(layer.projects for layer in environment.layers)
    outcome = replace(_checked(workspace, environment, image, checks, has_old_code), stale=bool(why))
    if why and not is_accepted and not outcome.error:
        stale = stale_error(environment, why)
        return replace(outcome, error=BuildError(stale.cause, stale.way_out))
    return outcome


def _checked(
    workspace: Workspace,
    environment: Environment,
    image: Image,
    checks: "CheckOptions | None",
    has_old_code: bool = False,
) -> Outcome:
    """Run the checks. If an error stops them, the outcome has it, with the results up to then."""
    outcome = Outcome(
        environment.name, environment.image, image.id, image.size, platform=str(environment.platform)
    )
    if not checks:
        return outcome
    from envbuild.check.record import VerdictRecord
    from envbuild.check.runner import Runner

    results: list[CheckResult] = []
    waiting = f"{environment.image}: waiting for another envbuild to finish checking it"
    try:
        _require_emulator(workspace, environment)
        locked = workspace.lock[environment.key]
        runner = Runner(
            workspace.engine,
            workspace.store,
            workspace.fetcher,
            environment,
            locked,
            image,
            checks,
            has_old_code,
        )
        if published := workspace.published:
            runner = replace(runner, withheld=published.withheld, knows_exceptions=published.is_described)
        # A verdict on the user's own data or arguments says nothing of the check that the matrix describes.
        # Nor does a skip for old code, which `push` would accept if the image became current again.
        altered = given_data(environment) if checks.data else set()
        if checks.arguments or has_old_code:
            altered |= with_later(environment, [check.name for check in environment.checks if check.project])
        # Verdicts are read from logs named after the image, which a concurrent run would overwrite.
        with workspace.store.exclusive(digest("checks", environment.image), waiting=waiting):
            record = VerdictRecord(workspace.store, environment, locked, image.id, runner.project_copy)
            for result in runner.run():
                results.append(result)
                # A stranger's description must not decide what `push` takes for checked.
                if result.name not in altered and not published:
                    record.add(result)
    except (EnvbuildError, OSError) as error:
        outcome = replace(outcome, error=as_envbuild_error(error))
    return replace(outcome, checks=tuple(results))


def _failed(environment: Environment, error: EnvbuildError | OSError) -> Outcome:
    return Outcome(
        environment.name,
        environment.image,
        error=as_envbuild_error(error),
        platform=str(environment.platform),
    )


def _completed(environments: Sequence[Environment], outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the outcomes with their warnings, and with what the matrix says of them."""
    return [
        replace(
            outcome,
            warnings=reported(one.key),
            allowed_failure=one.is_allowed(outcome.error)
            if outcome.error
            else one.allow_failure and not outcome.ok,
            entry=one.origin.entry if one.origin else "",
            axes=one.axes,
        )
        for one, outcome in zip(environments, outcomes, strict=True)
    ]


def _require_emulator(workspace: Workspace, environment: Environment) -> None:
    from envbuild.engine import emulation

    emulation.require(workspace.engine, environment.platform)


def _validate_check_options(
    workspace: Workspace, environments: Sequence[Environment], checks: "CheckOptions"
) -> None:
    """Raise InputError if an option would have no effect on any of the environments."""
    for name in checks.only:
        known = {name for one in environments for name in check_names(one, workspace.lock.get(one.key))}
        if name not in known:
            raise InputError(f"there is no check '{name}'", suggest(name, known))
    if checks.arguments and workspace.published:
        raise InputError(
            "the checks that take arguments need the project's files", "Leave out what follows --."
        )
    if checks.arguments:
        takers = {name for one in environments for name in taking_arguments(one)}
        if not (takers.intersection(checks.only) if checks.only else takers):
            raise InputError(
                "no check here takes the arguments after --",
                'Give one `project: true`, and write "$@" in its command, like: pytest "$@"',
            )
    if checks.data and not any(DATA_INPUT in check.inputs for one in environments for check in one.checks):
        raise InputError(f"no check here has an input named '{DATA_INPUT}' to replace", "Leave out --data.")
