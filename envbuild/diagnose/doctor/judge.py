"""All the verdicts, in the order in which a user meets their subjects."""

from envbuild.diagnose.doctor import building, devices, gpu
from envbuild.diagnose.doctor.facts import Diagnosis, Facts
from envbuild.plan.model import Environment, Plan


def judge(facts: Facts, plan: Plan, environment: Environment | None) -> list[Diagnosis]:
    everything = list(plan.environments.values())
    hosts = [host for one in ([environment] if environment else everything) for host in one.host_needs]
    return [
        *building.judge_engine(facts),
        *building.judge_processor(facts, (environment or everything[0]).platform),
        *building.judge_disks(facts),
        *building.judge_sources(facts, needed=environment is not None),
        *gpu.judge_gpu(facts, environment, everything),
        *devices.judge_devices(facts, hosts),
        *devices.judge_phones(facts, hosts),
    ]
