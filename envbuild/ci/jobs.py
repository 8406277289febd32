"""Describe one job for each environment, in the format of GitHub Actions or GitLab CI."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from envbuild.hashing import digest
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.publish.policy import restricted_components


@dataclass(frozen=True)
class Job:
    """The CI job that builds, checks and perhaps publishes one environment."""

    environment: str
    gpu: bool
    gpus: int
    """The largest number of GPUs that any of the environment's checks needs."""
    publish: bool
    cache: str
    """A cache key that changes whenever the files to download change."""


def job_for(environment: Environment, locked: Locked | None) -> Job:
    gpus = max((check.gpus for check in environment.checks), default=0)
    files = sorted(file.sha256 for file in locked.files()) if locked else []
    return Job(environment.name, gpus > 0, gpus, not restricted_components(environment), digest(*files)[:16])


def for_github(jobs: Sequence[Job]) -> dict[str, Any]:
    return {"include": [asdict(job) for job in jobs]}


def for_gitlab(jobs: Sequence[Job]) -> dict[str, Any]:
    """Return a child pipeline whose jobs extend the hidden jobs that `ci init` wrote.

    GitLab rejects an empty pipeline, so a placeholder job is returned if there is nothing to do.
    """
    pipeline: dict[str, Any] = {
        f"image {job.environment}": {
            "extends": ".envbuild-gpu-image" if job.gpu else ".envbuild-image",
            "variables": {
                "ENVIRONMENT": job.environment,
                "PUBLISH": str(job.publish).lower(),
                "CACHE_KEY": job.cache,
            },
        }
        for job in jobs
    }
    return pipeline or {"nothing changed": {"extends": ".envbuild-nothing"}}
