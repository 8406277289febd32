"""Turn the gathered facts into diagnoses."""

from envbuild.base.platforms import Platform
from envbuild.features.diagnose.doctor import building, devices, gpu
from envbuild.features.diagnose.doctor.facts import Diagnosis, Facts
from envbuild.plan.model import Environment, Plan


def judge(
    facts: Facts, plan: Plan, environment: Environment | None, platform: Platform | None = None
) -> list[Diagnosis]:
    """Return every diagnosis, in the order in which a user would run into the problems."""
    environments = list(plan.environments.values())
    hosts = [host for one in ([environment] if environment else environments) for host in one.host_needs]
    return [
        *building.judge_engine(facts),
        *building.judge_processor(facts, platform or (environment or environments[0]).platform),
        *building.judge_disks(facts),
        *building.judge_repositories(facts, needed=environment is not None),
        *gpu.judge_gpu(facts, environment, environments),
        *devices.judge_devices(facts, hosts),
        *devices.judge_phones(facts, hosts),
    ]
