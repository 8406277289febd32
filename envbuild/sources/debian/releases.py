"""The Debian releases that an image can be bootstrapped from, their support dates, and their keys."""

import datetime
from functools import cache
from pathlib import Path

from envbuild.base.parsing.fields import Day, Many, Model, Name
from envbuild.base.parsing.validate import read_strictly
from envbuild.sources.debian.spec import AptSpec


class Support(Model):
    """The last days of a release's support. After regular support, there are no more point releases."""

    regular: Day
    long_term: Day


class KnownReleases(Model):
    """The contents of releases.yaml."""

    releases: dict[Name, Many[AptSpec]]
    """The packages that each release's base has besides the essential ones."""
    support: dict[Name, Support]
    archived: dict[Name, int]
    """The number of each release that has moved to Debian's archive of old releases."""
    fingerprints: Many[str]


@cache
def known_releases() -> KnownReleases:
    return read_strictly(KnownReleases, Path(__file__).with_name("releases.yaml"))


def has_ended(release: str) -> bool:
    """Return whether Debian has stopped updating the release."""
    support = known_releases().support.get(release)
    return bool(support and today() > support.long_term)


def while_supported(release: str, time: datetime.datetime) -> datetime.datetime:
    """Return the time, or the end of the release's support if that is earlier."""
    if not has_ended(release):
        return time
    last_day = known_releases().support[release].long_term
    return min(time, datetime.datetime.combine(last_day, datetime.time(), datetime.timezone.utc))


def security_notice(release: str, *, security: bool) -> str | None:
    """Return a warning if packages from the release would lack security fixes, and None otherwise."""
    support = known_releases().support.get(release)
    if not support or today() <= support.regular:
        return None
    if has_ended(release):
        return (
            f"Debian {release} has had no security updates since {support.long_term}. "
            "Choose a newer release under `base`."
        )
    if security:
        return None
    return (
        f"Debian {release} has been in long-term support since {support.regular}, so later fixes come only "
        "as security updates, which this lock leaves out. To take them, add `security: true` under `base`."
    )


def today() -> datetime.date:
    return datetime.datetime.now(datetime.timezone.utc).date()
