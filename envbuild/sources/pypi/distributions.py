"""Find the Python distributions in a list of installed paths."""

import re

from packaging.utils import canonicalize_name

from envbuild.sources.pypi.project import normal_version

_RECORD = re.compile(r"site-packages/([^/-]+)-([^/-]+?)(?:-py[\d.]+[^/]*?)?\.(?:dist-info|egg-info|egg)\b")


def distributions_in(paths: str) -> tuple[str, ...]:
    """Return name==version for each distribution whose metadata appears among the paths."""
    found = (
        (canonicalize_name(name), normal_version(version)) for name, version in set(_RECORD.findall(paths))
    )
    return tuple(sorted({f"{name}=={version}" for name, version in found if version}))
