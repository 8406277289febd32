"""Where an environment's packages may come from, in words that a lock may hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.debian.request import DebianRepository
from envbuild.sources.pypi.request import PipOptions


@dataclass(frozen=True)
class Repositories:
    pip: PipOptions = field(default_factory=PipOptions)
    channels: tuple[str, ...] = (CONDA_FORGE,)
    """Highest priority first."""
    replaced_channels: tuple[str, ...] = ()
    """Those for which another stands in, so that their build strings mean nothing."""
    apt: tuple[DebianRepository, ...] = ()
    addresses: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Source names and public addresses, each with the address as written. Never shown, never locked."""
