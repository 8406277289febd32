"""What may be published."""

from collections.abc import Sequence
from dataclasses import dataclass

from envbuild.check.result import CheckResult
from envbuild.errors import BuildError, InputError
from envbuild.plan.model import Environment


@dataclass(frozen=True)
class Policy:
    require_gpu: bool = False
    allow_unchecked: bool = False
    allow_restricted: bool = False
    overwrite: bool = False


def restricted_components(environment: Environment) -> list[str]:
    return [layer.name for layer in environment.layers if not layer.settings.redistributable]


def admit(
    environment: Environment, results: Sequence[CheckResult], never_ran: Sequence[str], policy: Policy
) -> list[str]:
    """Refuse the image, or return what its users should know was not proven."""
    image, name = environment.image, environment.name
    if (restricted := restricted_components(environment)) and not policy.allow_restricted:
        raise InputError(
            f"{image} holds {', '.join(restricted)}, which may not be redistributed",
            "If the licence allows it for that registry (a private one, say), add --allow-restricted.",
        )
    verdicts = {result.name: result.verdict for result in results}
    faults = [f"check {check} failed" for check, verdict in verdicts.items() if verdict.status == "failed"]
    faults += [f"check {check} never ran" for check in never_ran]
    if faults and not policy.allow_unchecked:
        raise BuildError(
            f"{image} is not proven: {', '.join(faults)}",
            f"Run `envbuild test {name}` until it passes, or publish it anyway with --allow-unchecked.",
        )
    passed = {check for check, verdict in verdicts.items() if verdict.status == "passed"}
    unproven = [check.name for check in environment.checks if check.gpus and check.name not in passed]
    if unproven and policy.require_gpu:
        raise BuildError(
            f"{image} has not passed its GPU checks: {', '.join(unproven)}",
            f"Run `envbuild test {name}` and push on a machine with GPUs, or leave out --require gpu.",
        )
    skipped = {check: verdict.reason for check, verdict in verdicts.items() if verdict.status == "skipped"}
    return [*faults, *(f"check {check} was skipped: {reason}" for check, reason in skipped.items())]
