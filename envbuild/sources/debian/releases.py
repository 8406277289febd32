"""The Debian releases that an image can be bootstrapped from, and the keys that sign them."""

from functools import cache
from pathlib import Path

from envbuild.parsing.fields import Many, Model, Name
from envbuild.parsing.validate import read_strictly
from envbuild.sources.debian.spec import AptSpec


class KnownReleases(Model):
    """The contents of releases.yaml."""

    releases: dict[Name, Many[AptSpec]]
    """The packages that each release's base has besides the essential ones."""
    fingerprints: Many[str]


@cache
def known_releases() -> KnownReleases:
    return read_strictly(KnownReleases, Path(__file__).with_name("releases.yaml"))
