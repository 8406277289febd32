"""Where an environment's packages may come from, in words that a lock may hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

PYPI = "pypi"
CONDA_FORGE = "conda-forge"
_SEPARATOR = " | "


@dataclass(frozen=True)
class PipOptions:
    """Sources are named, never addressed."""

    index: tuple[str, ...] = (PYPI,)
    """The main index; none after --no-index."""
    extra_indexes: tuple[str, ...] = ()
    flat: tuple[str, ...] = ()
    """The sources that are one page or folder of files."""
    ties: tuple[str, ...] = ()
    """PATTERN=SOURCE"""
    undated: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    hashes: tuple[str, ...] = ()
    """NAME=SHA256"""
    prereleases: tuple[str, ...] = ()
    no_binary: tuple[str, ...] = ()
    only_binary: tuple[str, ...] = ()

    def as_given(self) -> dict[str, str]:
        values = {one.name: getattr(self, one.name) for one in fields(self) if self._differs(one.name)}
        return {name: _SEPARATOR.join(value) for name, value in values.items()}

    def _differs(self, name: str) -> bool:
        return bool(getattr(self, name) != getattr(PipOptions, name))

    @classmethod
    def from_given(cls, given: Mapping[str, str]) -> "PipOptions":
        names = [one.name for one in fields(cls) if one.name in given]
        return cls(**{name: tuple(filter(None, given[name].split(_SEPARATOR))) for name in names})


@dataclass(frozen=True)
class AptOrigin:
    name: str
    suite: str
    """Empty for the base's release."""
    components: tuple[str, ...]
    key: str
    """The name of the source that is its key file; empty if it is trusted without one."""
    packages: tuple[str, ...]

    def as_given(self) -> dict[str, str]:
        parts = (self.suite, " ".join(self.components), self.key, " ".join(self.packages))
        return {f"repository {self.name}": _SEPARATOR.join(parts)}

    @classmethod
    def from_given(cls, given: Mapping[str, str]) -> "list[AptOrigin]":
        found = []
        for title, text in sorted(given.items()):
            if title.startswith("repository "):
                suite, components, key, packages = text.split(_SEPARATOR)
                found.append(cls(title.split()[1], suite, (*components.split(),), key, (*packages.split(),)))
        return found


@dataclass(frozen=True)
class Origins:
    pip: PipOptions = PipOptions()
    channels: tuple[str, ...] = (CONDA_FORGE,)
    """Highest priority first."""
    replaced_channels: tuple[str, ...] = ()
    """Those for which another stands in, so that their build strings mean nothing."""
    apt: tuple[AptOrigin, ...] = ()
    addresses: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Source names and public addresses, each with the address as written. Never shown, never locked."""
