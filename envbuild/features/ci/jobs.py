"""Describe one job for each platform of each environment, in the format of GitHub Actions or GitLab CI."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from math import ceil
from typing import Any

from envbuild.base.hashing import digest
from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64, PLATFORMS
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.publish.policy import restricted_components

GITHUB_MAX_JOBS = 256
_GITHUB_RUNNERS = {str(LINUX_AMD64): "ubuntu-24.04", str(LINUX_ARM64): "ubuntu-24.04-arm"}
# GitHub keeps 10 GB of caches for a repository, which may have a second matrix and other workflows.
GITHUB_CACHE_BYTES = 4 * 10**9
# A lock has no size for a file that was given by its address and hash. Such files are mostly large.
_UNKNOWN_BYTES = 10**9


@dataclass(frozen=True)
class Job:
    """The CI job that builds, checks and perhaps publishes one environment on one platform."""

    environment: str
    gpu: bool
    gpus: int
    """The largest number of GPUs that any of the environment's checks needs."""
    publish: bool
    cache: str
    """A cache key that changes whenever the files to download change."""
    platform: str = str(LINUX_AMD64)

    def qualified(self, name: str, form: str = "{name} ({architecture})") -> str:
        """Return `name`, put in `form` with the architecture. A name for linux/amd64 stays as it is."""
        if self.platform == str(LINUX_AMD64):
            return name
        return form.format(name=name, architecture=PLATFORMS[self.platform].architecture)


def job_for(environment: Environment, locked: Locked | None) -> Job:
    gpus = max((check.gpus for check in environment.checks), default=0)
    publish = not restricted_components(environment)
    return Job(environment.name, gpus > 0, gpus, publish, _cache_key(locked), str(environment.platform))


def _cache_key(locked: Locked | None) -> str:
    hashes = sorted(file.sha256 for file in locked.files()) if locked else []
    return digest(*hashes)[:16]


def affordable_caches(entries: Iterable[Locked]) -> set[str]:
    """Return the keys of as many caches as fit the matrix's share of GitHub's limit, smallest first.

    Beyond the limit, each job would evict the cache of another, and upload its own in vain.
    """
    sizes = {
        _cache_key(one): sum(file.size or _UNKNOWN_BYTES for file in set(one.files())) for one in entries
    }
    keys = sorted(sizes, key=lambda key: (sizes[key], key))
    totals = accumulate(sizes[key] for key in keys)
    return {key for key, total in zip(keys, totals, strict=True) if total <= GITHUB_CACHE_BYTES}


def for_github(jobs: Sequence[Job], caches: Container[str] = ()) -> dict[str, Any]:
    """Return a job matrix. `caches` holds the keys of the caches that may be saved.

    If there are more jobs than GitHub allows, each entry gets several environments, separated by spaces.
    """
    entries = []
    for batch in _batches(jobs):
        first = batch[0]
        merged = replace(
            first,
            environment=" ".join(job.environment for job in batch),
            gpus=max(job.gpus for job in batch),
        )
        name = first.environment + (f" and {len(batch) - 1} more" if len(batch) > 1 else "")
        for_workflow = {
            "name": first.qualified(name),
            # A job with several environments would save the files of them all.
            "save_cache": len(batch) == 1 and first.cache in caches,
            "runner": _GITHUB_RUNNERS[first.platform],
            "gpu_runner_variable": first.qualified("ENVBUILD_GPU_RUNNER", "{name}_{architecture}").upper(),
        }
        entries.append(asdict(merged) | for_workflow)
    return {"include": entries}


def _batches(jobs: Sequence[Job]) -> list[Sequence[Job]]:
    """Split the jobs into batches that are as small as the limit allows, and that agree on what to do."""
    if len(jobs) <= GITHUB_MAX_JOBS:
        return [[job] for job in jobs]
    kinds: dict[tuple[bool, bool, str], list[Job]] = {}
    for job in jobs:
        kinds.setdefault((job.gpu, job.publish, job.platform), []).append(job)
    size = 2
    while sum(ceil(len(kind) / size) for kind in kinds.values()) > GITHUB_MAX_JOBS:
        size += 1
    return [kind[start : start + size] for kind in kinds.values() for start in range(0, len(kind), size)]


def for_gitlab(jobs: Sequence[Job]) -> dict[str, Any]:
    """Return a child pipeline whose jobs extend the hidden jobs that `ci init` wrote.

    GitLab rejects an empty pipeline, so a placeholder job is returned if there is nothing to do.
    """
    pipeline: dict[str, Any] = {
        job.qualified(f"image {job.environment}"): {
            "extends": job.qualified(
                ".envbuild-gpu-image" if job.gpu else ".envbuild-image", "{name}-{architecture}"
            ),
            "variables": {
                "ENVIRONMENT": job.environment,
                "PLATFORM": job.platform,
                "PUBLISH": str(job.publish).lower(),
                "CACHE_KEY": job.cache,
            },
        }
        for job in jobs
    }
    return pipeline or {"nothing changed": {"extends": ".envbuild-nothing"}}
