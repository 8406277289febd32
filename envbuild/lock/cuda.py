"""Find the releases of CUDA that a locked environment holds, whichever packages bring them."""

from collections.abc import Iterator

from envbuild.lock.model import Locked
from envbuild.plan.gpu_support import versions_among
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI


def cuda_versions(locked: Locked | None) -> tuple[str, ...]:
    return versions_among(_packages(locked)) if locked else ()


def _packages(locked: Locked) -> Iterator[tuple[str, str, str]]:
    for source in (CONDA, PYPI):
        for file in locked.section(source.name).installed().values():
            yield source.name, source.normalise(file.name), file.version
    if locked.base:
        for name, version, *_ in (one.split("=") for one in locked.base.conda):
            yield CONDA.name, name, version
        for name, _, version in (one.partition("==") for one in locked.base.distributions):
            yield PYPI.name, PYPI.normalise(name), version
