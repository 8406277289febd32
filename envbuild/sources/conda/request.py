"""The request that the conda resolver takes, and its encoding in the lock."""

import datetime
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace

from packaging.utils import canonicalize_name

from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.model import ListedFile, Request, Section
from envbuild.sources.pypi.spec import parse_pip

_LISTS = ("channels", "replaced_channels", "installed", "pip_bounds", "pip_constraints", "pip_only")


def digest_of_hashes(listed: Iterable[ListedFile]) -> str:
    text = " ".join(sorted(one.digest for one in listed))
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""


@dataclass(frozen=True)
class PipPreferences:
    """The pip requirements that limit which Python packages conda may install in pip's place."""

    bounds: tuple[str, ...] = ()
    """Requirements with a version, such as numpy<2."""
    constraints: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    """The packages that pip takes from a specific index or URL, so that conda's copies must be left out."""


@dataclass(frozen=True, kw_only=True)
class CondaRequest(Request):
    """A request for conda packages from some channels."""

    virtual: Mapping[str, str]
    """The versions of virtual packages, such as __glibc and __cuda."""
    channels: tuple[str, ...] = (CONDA_FORGE,)
    """The channels to search, highest priority first."""
    replaced_channels: tuple[str, ...] = ()
    """The channels that another one replaces. Build strings written for them may not exist there."""
    as_of: datetime.date | None = None
    installed: tuple[str, ...] = ()
    """The base image's packages, as name=version=build."""
    pip: PipPreferences = PipPreferences()
    microarch: str | None = None
    """The highest level of the instruction set that packages may need. None lets the resolver choose."""
    tools: tuple[str, ...] = field(default=(), compare=False)
    """The specs that are envbuild's and not the user's. They follow from `specs`, so the lock omits them."""
    listed: tuple[ListedFile, ...] = field(default=(), compare=False)
    """The files that dependency files list with a hash. The lock has only `hashes`."""
    hashes: str = ""
    """One digest of all the listed hashes."""
    limits: tuple[str, ...] = field(default=(), compare=False)
    """The components' `conda_limits`. They are listed apart, so that one which is met outdates nothing."""
    private_channels: tuple[str, ...] = field(default=(), compare=False)
    """Those of `channels` that are not well known. The lock omits this, since it holds no addresses."""

    takes_versions_across_platforms = True

    def keeps_versions_of(self, old: Request) -> bool:
        return isinstance(old, CondaRequest) and (old.as_of, old.microarch) == (self.as_of, self.microarch)

    def is_answered_by(self, old: Section) -> bool:
        """Return whether only the pip preferences changed, in a way that cannot affect the old packages.

        Adding a pip package seldom affects conda, whose index takes seconds to read.
        """
        before = old.request
        if not isinstance(before, CondaRequest) or list(before.specs) != list(self.specs):
            return False
        if replace(before, pip=self.pip) != self:
            return False
        present: set[str] = {canonicalize_name(file.name) for file in old.files()}
        present |= {text.partition("==")[0] for file in old.files() for text in file.provides}
        for was, now in zip(astuple(before.pip), astuple(self.pip), strict=True):
            removed = {parse_pip(text).name for text in set(was) - set(now)}
            added = {parse_pip(text).name for text in set(now) - set(was)}
            # A removed preference may be the reason why one of conda's packages was left out.
            if removed - added or added & present:
                return False
        return True

    def is_exceeded_by(self, old: Section) -> bool:
        if not self.limits:
            return False
        from envbuild.sources.conda.records import exceeds, record_from_file

        records = [record_from_file(file) for file in old.files()]
        return any(exceeds(records, limit) for limit in self.limits)

    def encode(self) -> dict[str, str]:
        channels = () if self.channels == (CONDA_FORGE,) else self.channels
        lists = (
            channels,
            self.replaced_channels,
            self.installed,
            self.pip.bounds,
            self.pip.constraints,
            self.pip.only,
        )
        given = {key: " ".join(words) for key, words in zip(_LISTS, lists, strict=True) if words}
        if self.hashes:
            given["hashes"] = self.hashes
        if self.microarch:
            given["microarch"] = self.microarch
        if self.as_of:
            given["as_of"] = self.as_of.isoformat()
        return {**self.virtual, **given}

    @classmethod
    def decode(cls, given: Mapping[str, str]) -> "CondaRequest":
        channels, replaced, installed, *pip = (tuple(given.get(key, "").split()) for key in _LISTS)
        return cls(
            virtual={
                key: text
                for key, text in given.items()
                if key not in (*_LISTS, "as_of", "microarch", "hashes")
            },
            channels=channels or (CONDA_FORGE,),
            replaced_channels=replaced,
            as_of=datetime.date.fromisoformat(given["as_of"]) if "as_of" in given else None,
            installed=installed,
            pip=PipPreferences(*pip),
            microarch=given.get("microarch"),
            hashes=given.get("hashes", ""),
        )
